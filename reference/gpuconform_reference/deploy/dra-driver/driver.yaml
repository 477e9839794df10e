apiVersion: v1
kind: ServiceAccount
metadata: {name: dra-driver, namespace: gpuconform-reference}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuconform-reference-dra-driver}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceclaims], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list, watch, create, update, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuconform-reference-dra-driver}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuconform-reference-dra-driver}
subjects: [{kind: ServiceAccount, name: dra-driver, namespace: gpuconform-reference}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: dra-driver, namespace: gpuconform-reference}
spec:
  selector: {matchLabels: {app: dra-driver}}
  template:
    metadata: {labels: {app: dra-driver}}
    spec:
      serviceAccountName: dra-driver
      containers:
        - name: dra-driver
          image: localhost/gpuconform-reference:dev
          imagePullPolicy: IfNotPresent
          args: [dra-driver]
          env:
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          securityContext:
            runAsUser: 0  # the kubelet's folder is root's
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: registry, mountPath: /var/lib/kubelet/plugins_registry}
            - {name: plugins, mountPath: /var/lib/kubelet/plugins}
            - {name: cdi, mountPath: /var/run/cdi}
      runtimeClassName: nvidia
      nodeSelector: {nvidia.com/gpu.present: "true"}
      volumes:
        - {name: registry, hostPath: {path: /var/lib/kubelet/plugins_registry}}
        - {name: plugins, hostPath: {path: /var/lib/kubelet/plugins}}
        - {name: cdi, hostPath: {path: /var/run/cdi, type: DirectoryOrCreate}}
