# Preemption and reclaim are switched on. Neither the gang nor the drf plugin has a say in who is preempted.
actions: enqueue, allocate, preempt, reclaim, backfill
tiers:
  - plugins:
      - {name: priority}
      - {name: gang, enablePreemptable: false}
      - {name: conformance}
  - plugins:
      - {name: overcommit}
      - {name: drf, enablePreemptable: false}
      - {name: predicates}
      - {name: proportion}
      - {name: nodeorder}
