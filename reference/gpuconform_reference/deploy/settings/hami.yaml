# For the bundled target `reference-hami`. The graces are short, so that scenarios need not wait.
apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: gpuconform-reference}
data:
  GANGS: coscheduling
  SHARES: hami
  DRA: --no-dra
  ROLLBACK_GRACE: "1"
  LEASE_SECONDS: "5"
