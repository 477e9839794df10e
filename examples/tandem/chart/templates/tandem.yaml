{{- $host := printf "tandem.%s.svc" .Release.Namespace }}
{{- $tls := genSelfSignedCert $host nil (list $host) 30 }}
{{- /* The stock scheduler, in the version that the cluster itself runs. */}}
{{- $stock := "" }}
{{- range (lookup "v1" "Pod" "kube-system" "").items }}
{{- if hasPrefix "kube-scheduler-" .metadata.name }}{{ $stock = (first .spec.containers).image }}{{ end }}
{{- end }}
apiVersion: v1
kind: Secret
metadata: {name: tandem}
stringData:
  tls.crt: {{ quote $tls.Cert }}
  tls.key: {{ quote $tls.Key }}
  scheduler.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    leaderElection: {leaderElect: false}
    profiles: [{schedulerName: tandem-profile}]
    extenders:
      - urlPrefix: http://127.0.0.1:8080
        filterVerb: filter
        bindVerb: bind
        nodeCacheCapable: true
        managedResources: [{name: aliyun.com/gpu-mem}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: tandem}
{{- range list "kube-scheduler" "volume-scheduler" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: "tandem-{{ . }}"}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:{{ . }}"}
subjects: [{kind: ServiceAccount, name: tandem, namespace: "{{ $.Release.Namespace }}"}]
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tandem}
spec:
  strategy: {type: Recreate}
  selector: {matchLabels: {app: tandem}}
  template:
    metadata:
      labels: {app: tandem}
      annotations: {certificate: "{{ sha256sum $tls.Cert }}"}
    spec:
      serviceAccountName: tandem
      containers:
        - name: webhook
          image: localhost/tandem:dev
          args: [webhook, "8443", /etc/tandem/tls.crt, /etc/tandem/tls.key]
          env: [{name: ADDRESS, valueFrom: {fieldRef: {fieldPath: status.podIP}}}]
          readinessProbe: {tcpSocket: {port: 8443}, periodSeconds: 1}
          volumeMounts: [{name: files, mountPath: /etc/tandem}]
        - name: extender
          image: localhost/tandem:dev
          args: [extender, "8080"]
        - name: kube-scheduler
          image: {{ quote $stock }}
          command: [kube-scheduler, --config=/etc/tandem/scheduler.yaml, --secure-port=0]
          volumeMounts: [{name: files, mountPath: /etc/tandem}]
      volumes: [{name: files, secret: {secretName: tandem}}]
---
apiVersion: v1
kind: Service
metadata: {name: tandem}
spec:
  selector: {app: tandem}
  ports: [{port: 443, targetPort: 8443}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: tandem}
webhooks:
  - name: pods.tandem.example
    clientConfig:
      service: {name: tandem, namespace: "{{ .Release.Namespace }}", path: /mutate}
      caBundle: {{ b64enc $tls.Cert }}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    matchConditions: [{name: ours, expression: object.spec.schedulerName == "tandem"}]
    admissionReviewVersions: [v1]
    sideEffects: None
