apiVersion: v1
kind: ConfigMap
metadata:
  name: sample
  namespace: default
data:
  port: "{port.ext}"
---
apiVersion: v1
kind: Namespace
metadata:
  name: sample
