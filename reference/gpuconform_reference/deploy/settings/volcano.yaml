# For the bundled target `reference`. The graces are short, so that scenarios need not wait.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: gpuconform-reference}
data:
  GANGS: volcano
  SHARES: volcano
  DRA: --no-dra
  ROLLBACK_GRACE: "1"
  LEASE_SECONDS: "5"
  LOST_GRACE: "8"
  ATTACH_GRACE: "8"
