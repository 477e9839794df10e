"""The keys of `[expected-failures]`: `ID`, then any of `@ID`, `/CASE` and `:crash`."""

import re
from typing import NamedTuple, Self

_KEY = re.compile(r"(?P<id>[^@/:]*)(?:@(?P<within>[^/:]*))?(?:/(?P<case>.+?))?(?P<crash>:crash)?", re.I | re.S)
FORM = "should be ID, ID@ID, ID/CASE or ID:crash"


class Waiver(NamedTuple):
    requirement: str
    within: str
    """An invariant is waived only in the scenarios of this requirement."""
    case: str
    crash: bool
    """It covers a crash and nothing else. Without this, it covers everything but a crash."""

    @classmethod
    def parse(cls, key: str) -> Self | None:
        if match := _KEY.fullmatch(key):
            return cls(match["id"].upper(), (match["within"] or "").upper(), match["case"] or "", bool(match["crash"]))
        return None

    def __str__(self) -> str:
        within, case = self.within and f"@{self.within}", self.case and f"/{self.case}"
        return f"{self.requirement}{within}{case}{':crash' * self.crash}"

    @property
    def home(self) -> str:
        """The requirement in whose scenarios the failure is expected."""
        return self.within or self.requirement

    def names(self, requirement: str, scenario: str) -> bool:
        return requirement == self.home and (not self.case or self.case in case_names(scenario))


def case_names(scenario: str) -> set[str]:
    """`fills_a_card[burst]` goes by that, by `fills_a_card` and by `burst`."""
    function, _, case = scenario.partition("[")
    return {scenario, function, case.removesuffix("]")} - {""}
