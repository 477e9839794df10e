apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: "{kubeconfig}"
  qps: 1000
  burst: 1000
leaderElection:
  leaderElect: false
profiles:
  - schedulerName: pfnet
    plugins:
      multiPoint:
        enabled: [{name: gang}]
    pluginConfig:
      - name: gang
        args:
          gangAnnotationPrefix: gang-scheduling.preferred.jp/gang
          schedulerName: pfnet
          gangScheduleTimeoutJitterSecond: 1
