apiVersion: v1
kind: ServiceAccount
metadata: {name: device-plugin, namespace: gpuconform-reference}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuconform-reference-device-plugin}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, patch]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuconform-reference-device-plugin}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuconform-reference-device-plugin}
subjects: [{kind: ServiceAccount, name: device-plugin, namespace: gpuconform-reference}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: gpuconform-reference-device-plugin, namespace: kube-system}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get, create, patch]}  # the health of cards, under aliyun
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: gpuconform-reference-device-plugin, namespace: kube-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gpuconform-reference-device-plugin}
subjects: [{kind: ServiceAccount, name: device-plugin, namespace: gpuconform-reference}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: device-plugin, namespace: gpuconform-reference}
spec:
  selector: {matchLabels: {app: device-plugin}}
  template:
    metadata: {labels: {app: device-plugin}}
    spec:
      serviceAccountName: device-plugin
      containers:
        - name: device-plugin
          image: localhost/gpuconform-reference:dev
          imagePullPolicy: IfNotPresent
          args: [device-plugin, --shares=$(SHARES)]
          envFrom: [{configMapRef: {name: settings}}]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          securityContext:
            runAsUser: 0  # the kubelet's folder is root's
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: [{name: kubelet, mountPath: /var/lib/kubelet/device-plugins}]
      runtimeClassName: nvidia
      nodeSelector: {nvidia.com/gpu.present: "true"}
      volumes: [{name: kubelet, hostPath: {path: /var/lib/kubelet/device-plugins}}]
