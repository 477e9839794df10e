apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: "{kubeconfig}"
  qps: 1000
  burst: 1000
leaderElection:
  leaderElect: false
profiles:
  - schedulerName: default-scheduler
    plugins:
      multiPoint:
        enabled: [{name: Coscheduling}, {name: CapacityScheduling}]
        disabled: [{name: DefaultPreemption}]
      queueSort:
        enabled: [{name: Coscheduling}]
        disabled: [{name: "*"}]
