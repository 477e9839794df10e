apiVersion: v1
kind: ConfigMap
metadata: {namespace: kube-system, name: volcano-vgpu-device-config}
data:
  device-config.yaml: |
    nvidia:
      resourceCountName: volcano.sh/vgpu-number
      resourceMemoryName: volcano.sh/vgpu-memory
      resourceCoreName: volcano.sh/vgpu-cores
      deviceSplitCount: 10
      deviceMemoryScaling: 1
      deviceCoreScaling: 1
      gpuMemoryFactor: 1
