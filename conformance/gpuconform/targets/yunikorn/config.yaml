apiVersion: v1
kind: ConfigMap
metadata: {namespace: default, name: yunikorn-defaults}
data:
  service.schedulingInterval: 50ms
  # The queue that a pod's label names is made for it.
  queues.yaml: |
    partitions:
      - name: default
        placementrules: [{name: provided, create: true}]
        queues: [{name: root, submitacl: "*"}]
