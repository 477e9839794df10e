# For the bundled target `reference-pfnet`. The graces are short, so that scenarios need not wait.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: gpuconform-reference}
data:
  GANGS: pfnet
  SHARES: aliyun
  DRA: --no-dra
  ROLLBACK_GRACE: "1"
  LEASE_SECONDS: "5"
