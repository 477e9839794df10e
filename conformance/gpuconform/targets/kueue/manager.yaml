apiVersion: config.kueue.x-k8s.io/v1beta2
kind: Configuration
namespace: kueue-system
health:
  healthProbeBindAddress: "127.0.0.1:{port.health}"
metrics:
  bindAddress: "0"
webhook:
  host: 127.0.0.1
  port: {port.webhook}
  certDir: "{tls.dir}"
leaderElection:
  leaderElect: false
internalCertManagement:
  enable: false
integrations:
  frameworks: [pod]
featureGates:
  VisibilityOnDemand: false
  MultiKueue: false
