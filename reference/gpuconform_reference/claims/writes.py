"""The writes that a pass can ask for. They are made in order."""

from typing import NamedTuple

from gpuconform_reference.claims.model import Claim, ClassStatus, GpuClass, Pod, Template, Vmi


class SetStatus(NamedTuple):
    claim: Claim


class SetFinalizer(NamedTuple):
    subject: Claim | GpuClass
    present: bool


class CreateClaim(NamedTuple):
    name: str
    template: Template
    owner: Vmi


class Release(NamedTuple):
    """Pin a pod and remove its gate, in one update."""

    pod: Pod
    node: str


class Delete(NamedTuple):
    subject: Claim | Pod | Vmi


class SetClassStatus(NamedTuple):
    subject: GpuClass
    status: ClassStatus


Write = SetStatus | SetFinalizer | CreateClaim | Release | Delete | SetClassStatus


def ends_pass_if_it_fails(write: Write) -> bool:
    """Every later decision assumes that these landed. Nothing depends on the others."""
    return isinstance(write, SetStatus | SetFinalizer)


def is_harmless_if_stale(write: Write) -> bool:
    """It gives nothing away, and the pass after the news puts it right."""
    return isinstance(write, SetClassStatus) or (isinstance(write, SetFinalizer) and write.present)
