apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: "{kubeconfig}"
  qps: 1000
  burst: 1000
leaderElection:
  leaderElect: false
# Of the stock profile, the plugins for gangs and devices, with kube-scheduler's own preemption.
profiles:
  - schedulerName: koord-scheduler
    plugins:
      preEnqueue: {enabled: [{name: Coscheduling}]}
      preFilter: {enabled: [{name: Reservation}, {name: NodeNUMAResource}, {name: DeviceShare}, {name: Coscheduling}]}
      filter: {enabled: [{name: NodeNUMAResource}, {name: DeviceShare}, {name: Reservation}]}
      postFilter:
        disabled: [{name: "*"}]
        enabled: [{name: Reservation}, {name: Coscheduling}, {name: DefaultPreemption}]
      preScore: {enabled: [{name: Reservation}, {name: Coscheduling}]}
      score: {enabled: [{name: DeviceShare, weight: 1}, {name: Coscheduling, weight: 1}]}
      reserve: {enabled: [{name: NodeNUMAResource}, {name: DeviceShare}, {name: Coscheduling}]}
      permit: {enabled: [{name: Coscheduling}]}
      preBind:
        enabled: [{name: NodeNUMAResource}, {name: DeviceShare}, {name: Reservation}, {name: Coscheduling}, {name: DefaultPreBind}]
      postBind: {enabled: [{name: Coscheduling}]}
