# The three programs take their options from the ConfigMap `settings`. The folder of that name has one for each dialect.
apiVersion: v1
kind: Namespace
metadata: {name: gpuconform-reference}
