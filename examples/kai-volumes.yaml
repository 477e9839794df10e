# The chart lets KAI's binder only read volumes, so it could never take a local one for a claim.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: kai-binder-takes-volumes}
rules:
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: kai-binder-takes-volumes}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kai-binder-takes-volumes}
subjects: [{kind: ServiceAccount, name: binder, namespace: kai-scheduler}]
