apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: "{kubeconfig}"
  qps: 1000
  burst: 1000
leaderElection:
  leaderElect: false
extenders:
  - urlPrefix: "http://127.0.0.1:{port.extender}/gpushare-scheduler"
    filterVerb: filter
    bindVerb: bind
    nodeCacheCapable: true
    managedResources:
      - name: aliyun.com/gpu-mem
