"""The three ways in which a run ends early. Each message is written for the user and is shown without a traceback."""

import difflib
import re
from collections.abc import Iterable

from gpuconform_clusters.redaction import SECRETS


class Explained(Exception):
    """Its message is shown to the user, so it holds no secret."""

    def __str__(self) -> str:
        return SECRETS.blank(super().__str__())


class BadInput(Explained):
    """A file or an option is wrong. The message names the file, the key and the cause."""


class StartError(Explained):
    """The cluster or the implementation would not start."""


class CannotStage(Explained):
    """This cluster or machine cannot stage a scenario. The message says what is missing."""


def nearest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about a misspelt name: the closest valid one, or else a few of them."""
    names = sorted(valid)
    by_lower, typed = {each.lower(): each for each in names}, name.lower()[:100]
    close = [each for each in by_lower if _unpadded(each) == _unpadded(typed)]
    if close := close or difflib.get_close_matches(typed, by_lower, n=1):
        return f"did you mean {by_lower[close[0]]!r}?"
    return "valid: " + (", ".join(names[:20]) or "none") + (", ..." if len(names) > 20 else "")


def _unpadded(name: str) -> str:
    return re.sub(r"\b0+(?=\d)", "", name)
