apiVersion: v1
kind: ServiceAccount
metadata: {name: scheduler, namespace: gpuconform-reference}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuconform-reference-scheduler}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, patch, delete]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/binding, events], verbs: [create]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [persistentvolumes, persistentvolumeclaims], verbs: [list, watch, patch]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [list, watch, patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims/status], verbs: [patch]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices, deviceclasses], verbs: [list, watch]}
  - {apiGroups: [topology.volcano.sh], resources: [hypernodes], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - {apiGroups: [scheduling.volcano.sh], resources: [queues], verbs: [list, watch]}
  - {apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io], resources: [podgroups], verbs: [list, watch, patch]}
  - {apiGroups: [scheduling.volcano.sh, scheduling.x-k8s.io], resources: [podgroups/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuconform-reference-scheduler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuconform-reference-scheduler}
subjects: [{kind: ServiceAccount, name: scheduler, namespace: gpuconform-reference}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpuconform-reference-scheduler, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}  # the health of cards, under aliyun
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [gpuconform-reference], verbs: [get, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpuconform-reference-scheduler, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpuconform-reference-scheduler}
subjects: [{kind: ServiceAccount, name: scheduler, namespace: gpuconform-reference}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scheduler, namespace: gpuconform-reference}
spec:
  selector: {matchLabels: {app: scheduler}}
  template:
    metadata: {labels: {app: scheduler}}
    spec:
      serviceAccountName: scheduler
      containers:
        - name: scheduler
          image: localhost/gpuconform-reference:dev
          imagePullPolicy: IfNotPresent
          args:
            - scheduler
            - --gangs=$(GANGS)
            - --shares=$(SHARES)
            - $(DRA)
            - --rollback-grace=$(ROLLBACK_GRACE)
            - --leader-elect
            - --lease-seconds=$(LEASE_SECONDS)
          envFrom: [{configMapRef: {name: settings}}]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
