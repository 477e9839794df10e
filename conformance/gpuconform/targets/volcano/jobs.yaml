# Quotas by the plugin capacity, and eviction by the actions that know whole gangs and their domains.
actions: enqueue, allocate, backfill, gangreclaim, gangpreempt
tiers:
  - plugins:
      - {name: priority}
      - {name: gang}
      - {name: conformance}
  - plugins:
      - {name: drf, enablePreemptable: false}
      - {name: predicates}
      - {name: capacity, enableHierarchy: true}
      - {name: nodeorder}
      - {name: network-topology-aware}
