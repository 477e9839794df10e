"""Text for `init` that several areas need."""

SCHEDULER_PROCESS = """\
[[process]]
role = "scheduler"
command = ["bin/<name>", "--kubeconfig={kubeconfig}"]
# env = { LOG_LEVEL = "debug" }
# Workers run side by side, so let the kit choose every port: "--listen=127.0.0.1:{port.http}".
# ready = "http://127.0.0.1:{port.http}/healthz"
"""
