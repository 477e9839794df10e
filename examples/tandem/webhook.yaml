apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: tandem}
webhooks:
  - name: pods.tandem.example
    clientConfig:
      url: "https://127.0.0.1:{port.webhook}/mutate"
      caBundle: "{tls.ca-bundle}"
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]
    matchConditions: [{name: ours, expression: object.spec.schedulerName == "tandem"}]
    admissionReviewVersions: [v1]
    sideEffects: None
