apiVersion: v1
kind: ServiceAccount
metadata: {name: claims, namespace: gpuconform-reference}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuconform-reference-claims}
rules:
  - {apiGroups: [""], resources: [nodes, persistentvolumeclaims, persistentvolumes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch, delete]}
  - {apiGroups: [gpu.cozystack.io], resources: [gpuclaims], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [gpu.cozystack.io], resources: [gpuclasses], verbs: [list, watch, patch]}
  - {apiGroups: [gpu.cozystack.io], resources: [gpuclaims/status, gpuclasses/status], verbs: [patch]}
  - {apiGroups: [kubevirt.io], resources: [virtualmachines], verbs: [list, watch]}
  - {apiGroups: [kubevirt.io], resources: [virtualmachineinstances], verbs: [list, watch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuconform-reference-claims}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuconform-reference-claims}
subjects: [{kind: ServiceAccount, name: claims, namespace: gpuconform-reference}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: claims, namespace: gpuconform-reference}
spec:
  strategy: {type: Recreate}  # two at once could give the same GPU out twice
  selector: {matchLabels: {app: claims}}
  template:
    metadata: {labels: {app: claims}}
    spec:
      serviceAccountName: claims
      containers:
        - name: claims
          image: localhost/gpuconform-reference:dev
          imagePullPolicy: IfNotPresent
          args: [claims, --lost-grace=$(LOST_GRACE), --attach-grace=$(ATTACH_GRACE)]
          envFrom: [{configMapRef: {name: settings}}]
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
