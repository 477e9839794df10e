"""What a check sees: the replayed state, and the target's tables and dialects as the history's header has them."""

import functools
from collections.abc import Sequence
from typing import Any, Self

from gpuconform.config.area import AreaConfig
from gpuconform.config.tables import Tables
from gpuconform_fixtures.history import Entry
from gpuconform_fixtures.state import State


class View(State):
    def __init__(self, installed: Sequence[AreaConfig]) -> None:
        super().__init__()
        self.memo: dict[str, Any] = {}
        """For an invariant that has to remember something between entries, under a key of its own."""
        self._installed = installed

    def copy(self) -> Self:
        twin = super().copy()
        twin.memo = {}
        return twin

    @property
    def header(self) -> Entry:
        return self.notes("header")[0]

    @functools.cached_property
    def tables(self) -> Tables:
        return Tables.from_header(self.header.get("areas", {}), self._installed)

    @functools.cached_property
    def areas(self) -> list[AreaConfig]:
        """Those for which the target has a table."""
        return [area for area in self._installed if self.tables.claims(area.name)]
