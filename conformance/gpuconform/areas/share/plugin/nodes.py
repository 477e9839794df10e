"""What a handshake scenario needs of a node, whether its kubelet is the stand-in or a real one.

A node reports grants through `Replies`, as an `allocate` entry for each container that got an answer, with `node`,
`pod`, `uid` and `container`. A rejection is read off the pod, which is Failed. The stand-in notes more, and
checks use that where it is there. A method raises CannotStage for what its kind of node cannot do.
"""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol

from gpuconform.areas.share.cards import Card
from gpuconform_clusters.errors import CannotStage
from gpuconform_clusters.kinds import Obj
from gpuconform_fixtures import nvml

REAL_CARDS_DO_NOT_FAIL = "A real card cannot be made to fail. It needs --nvml fake."


@dataclass(frozen=True)
class WantedCards:
    """The cards that a scenario would like."""

    mibs: Sequence[int]
    minors: Sequence[int] | None = None
    exact: bool = False
    """If not, any cards will do, as long as they are equal and at least as many."""
    restarts: bool = False
    """The plugin is started again if it exits, as a DaemonSet's always is."""
    fewest: int | None = None
    """The scenario still shows what it should with so few cards."""
    by_hand: bool = False
    """Only a simulated node will do. The scenario starts the plugin, which is then started again whenever it exits."""


def cards_for(wanted: WantedCards, found: Sequence[nvml.Card]) -> tuple[Card, ...]:
    """A machine's real cards, if they will do. The plugin sees all of them, so none can be left out."""
    mibs, fewest = [card.mib for card in found], wanted.fewest or len(wanted.mibs)
    if wanted.exact:
        # A real card has a little less than its nominal size.
        fits = len(mibs) == len(wanted.mibs) and all(0.9 * a <= b <= a for a, b in zip(wanted.mibs, mibs, strict=True))
        fits &= not wanted.minors or list(wanted.minors) == [card.minor for card in found]
        needed = f"cards of {list(wanted.mibs)} MiB" + (
            f" with minor numbers {list(wanted.minors)}" if wanted.minors else ""
        )
    else:
        fits, needed = len(mibs) >= fewest and len(set(mibs)) == 1, f"{fewest} or more cards, all of one size"
    if not fits:
        raise CannotStage(f"It needs {needed}, and this machine has cards of {mibs} MiB. Run it with --nvml fake.")
    return tuple(Card(index, card.mib, card.uuid) for index, card in enumerate(found))


class GpuNode(Protocol):
    """A recorded node that has the scenario's pool label, no pods with cards, and a freshly started device plugin."""

    obj: Obj
    cards: tuple[Card, ...]
    """As NVML shows them."""
    simulated: bool

    def adapt(self, pod: Obj) -> Obj:
        """Makes a pod fit to run here and to show its grants. Its containers' names and order stay."""

    def paused(self, *, relist: bool = False) -> AbstractContextManager[None]:
        """Admits nothing until the block ends. Then in the order of the binds, or with `relist` of creation."""

    def holding(self, container: str) -> AbstractContextManager[None]:
        """Makes no call for a container of this name until the block ends."""

    def keep_pending(self, pod: str) -> None:
        """If the node can, the pod of this name stays Pending after its admission, as if it were pulling an image."""

    def repeat_ids(self) -> None:
        """If the node can, it picks the same device ids whenever the same ones are free."""

    def restart_kubelet(self, *, checkpoint: bool) -> None:
        """Afterwards the recorded node shows allocatable devices only if the plugin has registered again."""

    def restart_plugin(self) -> None:
        """Afterwards the recorded node shows allocatable devices only if the new plugin has registered."""

    def raise_xid(self, card: int, xid: int) -> None: ...
