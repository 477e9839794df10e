"""What a check sees: the replayed state, and the target's dialects as the history's header has them."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.state import State

if TYPE_CHECKING:
    from gpuconform.target.model import Areas


class View(State):
    def __init__(self) -> None:
        super().__init__()
        self.memo: dict[str, Any] = {}
        """For an invariant that has to remember something between entries, under a key of its own."""

    @property
    def header(self) -> Entry:
        return self.notes("header")[0]

    @functools.cached_property
    def areas(self) -> Areas:
        from gpuconform.target.model import Areas

        return Areas.model_validate(self.header.get("areas", {}))
