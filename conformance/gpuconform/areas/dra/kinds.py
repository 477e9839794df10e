"""The kinds of `resource.k8s.io/v1`, and the names that the API fixes."""

from gpuconform_clusters.kinds import Kind

VERSION = "resource.k8s.io/v1"
CLAIM = Kind(VERSION, "ResourceClaim", "resourceclaims")
TEMPLATE = Kind(VERSION, "ResourceClaimTemplate", "resourceclaimtemplates")
SLICE = Kind(VERSION, "ResourceSlice", "resourceslices", namespaced=False)
CLASS = Kind(VERSION, "DeviceClass", "deviceclasses", namespaced=False)
KINDS = (CLAIM, TEMPLATE, SLICE, CLASS)

FINALIZER = "resource.kubernetes.io/delete-protection"
