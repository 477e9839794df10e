actions: enqueue, allocate, preempt, backfill
tiers:
  - plugins:
      - {name: priority}
      - {name: gang, enablePreemptable: false} # or it would shield every pod, each being a whole gang
      - {name: conformance}
  - plugins:
      - {name: deviceshare, arguments: {deviceshare.GPUNumberEnable: true}}
      - {name: predicates}
      - {name: proportion}
      - {name: nodeorder}
