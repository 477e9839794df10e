"""The two spellings of the claim API that the controller speaks."""

from dataclasses import dataclass

KUBEVIRT = "kubevirt.io/v1"
VMI_KIND = "VirtualMachineInstance"


@dataclass(frozen=True, kw_only=True)
class Names:
    api_version: str
    references: str
    """The annotation that lists a VM's claims, and the name of the scheduling gate."""
    reference_label: str
    template_label: str
    claim_finalizer: str
    class_finalizer: str


NAMES = {
    "cozystack": Names(
        api_version="gpu.cozystack.io/v1alpha1",
        references="gpu.cozystack.io/claims",
        reference_label="gpu.cozystack.io/claim-reference",
        template_label="gpu.cozystack.io/template-claim",
        claim_finalizer="gpu.cozystack.io/claim-protection",
        class_finalizer="gpu.cozystack.io/class-protection",
    ),
    "cozystack-next": Names(
        api_version="cozystack.io/v1alpha1",
        references="cozystack.io/gpuclaims",
        reference_label="cozystack.io/gpu-reference",
        template_label="cozystack.io/gpuclaim-template",
        claim_finalizer="cozystack.io/gpuclaim-protection",
        class_finalizer="cozystack.io/gpuclass-protection",
    ),
}
