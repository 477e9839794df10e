apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection: {kubeconfig: "{kubeconfig}"}
leaderElection: {leaderElect: false}
profiles: [{schedulerName: tandem-profile}]
extenders:
  - urlPrefix: "http://127.0.0.1:{port.extender}"
    filterVerb: filter
    bindVerb: bind
    nodeCacheCapable: true
    managedResources: [{name: aliyun.com/gpu-mem}]
