apiVersion: kubescheduler.config.k8s.io/v1
kind: KubeSchedulerConfiguration
clientConnection:
  kubeconfig: "{kubeconfig}"
  qps: 1000
  burst: 1000
leaderElection:
  leaderElect: false
# Of the stock profile, the plugins for gangs, devices and quotas. What they do only on request is switched on.
profiles:
  - schedulerName: koord-scheduler
    pluginConfig:
      - name: Coscheduling
        args: {apiVersion: kubescheduler.config.k8s.io/v1, kind: CoschedulingArgs, enablePreemption: true, awareNetworkTopology: true}
      - name: ElasticQuota
        args:
          apiVersion: kubescheduler.config.k8s.io/v1
          kind: ElasticQuotaArgs
          quotaGroupNamespace: default
          enableCheckParentQuota: true
          monitorAllQuotas: true
          delayEvictTime: 1s
          revokePodInterval: 250ms
    plugins:
      preEnqueue: {enabled: [{name: Coscheduling}]}
      preFilter: {enabled: [{name: Reservation}, {name: NodeNUMAResource}, {name: DeviceShare}, {name: Coscheduling}, {name: ElasticQuota}]}
      filter: {enabled: [{name: NodeNUMAResource}, {name: DeviceShare}, {name: Reservation}]}
      postFilter:
        disabled: [{name: "*"}]
        enabled: [{name: Reservation}, {name: Coscheduling}, {name: ElasticQuota}]
      preScore: {enabled: [{name: Reservation}, {name: Coscheduling}]}
      score: {enabled: [{name: DeviceShare, weight: 1}, {name: Coscheduling, weight: 1}]}
      reserve: {enabled: [{name: NodeNUMAResource}, {name: DeviceShare}, {name: Coscheduling}, {name: ElasticQuota}]}
      permit: {enabled: [{name: Coscheduling}]}
      preBind:
        enabled: [{name: NodeNUMAResource}, {name: DeviceShare}, {name: Reservation}, {name: Coscheduling}, {name: DefaultPreBind}]
      postBind: {enabled: [{name: Coscheduling}]}
