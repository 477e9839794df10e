"""The part of an area that judging a history needs. `engine.area.Area` adds the rest."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from gpuconform.config.area import AreaConfig
from gpuconform.judge.conditions import Invariant
from gpuconform_clusters.kinds import Obj


class AreaRules(AreaConfig):
    """An area's conditions need no list: importing their modules registers them."""

    invariants: ClassVar[Sequence[Invariant]] = ()
    """They judge every history, also of a target that lacks the area's table."""
    acts: ClassVar[tuple[str, ...]] = ()
    """Types of entry of its own that show the implementation at work, such as a grant. They can be a control."""
    status_fields: ClassVar[tuple[str, ...]] = ()
    """Keys of an object's `status` whose changes are shown among the writes that led to a failure."""

    def facts(self, obj: Obj) -> Mapping[str, str]:
        """What those writes tell of an object, at its creation and when it changes. An empty text is left out."""
        return {}
