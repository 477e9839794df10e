apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: kueue
webhooks:
  - name: pods.kueue.x-k8s.io
    clientConfig:
      url: "https://127.0.0.1:{port.webhook}/mutate--v1-pod"
      caBundle: "{tls.ca-bundle}"
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
