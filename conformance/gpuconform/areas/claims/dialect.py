"""How a claim controller spells its kinds and keys.

Finalizers have no key here: the kit judges whether a deleted object stays, and not what keeps it.
"""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from gpuconform.config.files import Model
from gpuconform_clusters.kinds import Kind, Obj
from gpuconform_clusters.manifests import minimal_crd
from gpuconform_fixtures.kubevirt import Spelling

_LABEL = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


def _shaped(pattern: str, example: str) -> AfterValidator:
    def check(value: str) -> str:
        if len(value) > 253 or not re.fullmatch(pattern, value):
            raise ValueError(f"{value[:60]!r} should look like {example!r}")
        return value

    return AfterValidator(check)


Group = Annotated[str, _shaped(rf"{_LABEL}(\.{_LABEL})+", "gpu.example.com")]
Version = Annotated[str, _shaped(r"[a-z][a-z0-9]*", "v1alpha1")]
Key = Annotated[
    str, _shaped(rf"({_LABEL}(\.{_LABEL})*/)?[A-Za-z0-9]([-\w.]{{0,61}}[A-Za-z0-9])?", "example.com/claims")
]
TemplateName = Annotated[str, _shaped(r"[-a-z0-9]*\{vmi\}[-a-z0-9]*\{index\}[-a-z0-9]*", "{vmi}-gpu-{index}")]


class KindNames(Model):
    kind: Annotated[str, _shaped(r"[A-Z][A-Za-z0-9]*", "GPUClaim")]
    plural: Annotated[str, _shaped(_LABEL, "gpuclaims")]


class ApiGroup(Model):
    group: Group
    version: Version

    def kind(self, names: KindNames, *, namespaced: bool = True) -> Kind:
        return Kind(f"{self.group}/{self.version}", names.kind, names.plural, namespaced)


class ClaimsApi(ApiGroup):
    claim: KindNames
    class_: KindNames


class KubeVirtApi(ApiGroup):
    vm: KindNames
    vmi: KindNames
    launcher_labels: dict[Key, str] = Field(description="The labels that mark a pod as a VMI's launcher.")


class Keys(Model):
    references: Key = Field(description="The annotation that lists the claims of a VM or a VMI.")
    gate: Key = Field(description="The scheduling gate of a launcher pod.")
    reference_label: Key = Field(description="The label on a VM's template, a VMI and a pod that use claims.")
    template_label: Key = Field(description="The label on a claim that the controller made.")
    template_name: TemplateName = Field(description="The name of the claim that a template entry yields.")


class ClaimsDialect(Model):
    api: ClaimsApi
    kubevirt: KubeVirtApi
    keys: Keys

    @property
    def claim_kind(self) -> Kind:
        return self.api.kind(self.api.claim)

    @property
    def class_kind(self) -> Kind:
        return self.api.kind(self.api.class_, namespaced=False)

    @property
    def spelling(self) -> Spelling:
        return Spelling(
            claim=self.claim_kind,
            vm=self.kubevirt.kind(self.kubevirt.vm),
            vmi=self.kubevirt.kind(self.kubevirt.vmi),
            references=self.keys.references,
            gate=self.keys.gate,
            reference_label=self.keys.reference_label,
            launcher_labels=self.kubevirt.launcher_labels,
        )

    def crds(self) -> list[Obj]:
        """What the kit installs where the cluster lacks it."""
        claim = minimal_crd(self.claim_kind)
        version = claim["spec"]["versions"][0]
        # A controller may list claims by node, and the API server selects only on fields that the schema declares.
        schema = version["schema"]["openAPIV3Schema"]
        schema["properties"] = {"status": {**schema, "properties": {"nodeName": {"type": "string"}}}}
        version["selectableFields"] = [{"jsonPath": ".status.nodeName"}]
        vm, vmi = minimal_crd(self.spelling.vm), minimal_crd(self.spelling.vmi, status=False)
        return [claim, minimal_crd(self.class_kind), vm, vmi]

    def new_claim(self, name: str, namespace: str, class_name: str, count: int) -> Obj:
        return self.claim_kind.new(name, namespace, spec={"className": class_name, "count": count})

    def new_class(self, name: str, resource: str, selector: dict[str, str], tolerations: list[Obj], stay: bool) -> Obj:
        spec = {
            "vendor": "gpuconform",
            "model": "simulated",
            "mode": "passthrough",
            "source": {"devicePlugin": {"resourceName": resource}},
            "onCordon": "Stay" if stay else "Move",
            "nodeSelector": selector,
            "tolerations": tolerations,
        }
        return self.class_kind.new(name, spec=spec)
