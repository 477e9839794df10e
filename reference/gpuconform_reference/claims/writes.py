"""The writes that a pass can ask for.

They are made in order. Every later decision assumes that a `Decisive` write landed, so a failed one ends the pass.
Nothing depends on the others, and the pass goes on without them.
"""

from dataclasses import dataclass

from gpuconform_reference.claims.model import Claim, ClassStatus, GpuClass, Pod, Template, Vmi


@dataclass(frozen=True)
class SetStatus:
    claim: Claim


@dataclass(frozen=True)
class SetFinalizer:
    subject: Claim | GpuClass
    present: bool


@dataclass(frozen=True)
class CreateClaim:
    name: str
    template: Template
    owner: Vmi


@dataclass(frozen=True)
class Release:
    """Pin a pod and remove its gate, in one update."""

    pod: Pod
    node: str


@dataclass(frozen=True)
class Delete:
    subject: Claim | Pod | Vmi


@dataclass(frozen=True)
class SetClassStatus:
    subject: GpuClass
    status: ClassStatus


Decisive = SetStatus | SetFinalizer
Write = Decisive | CreateClaim | Release | Delete | SetClassStatus
