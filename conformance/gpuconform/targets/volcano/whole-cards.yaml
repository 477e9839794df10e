actions: "enqueue, allocate, preempt, backfill"
tiers:
  - plugins:
      - name: priority
      - name: gang
        enablePreemptable: false # or it would shield every pod, each being a whole gang
      - name: conformance
  - plugins:
      - name: predicates
        arguments:
          predicate.GPUNumberEnable: true
      - name: proportion
      - name: nodeorder
