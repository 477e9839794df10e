"""Conditions on the faults of a list of steps."""

from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View


@condition("the fault has struck", name="fault/has-struck")
def has_struck(view: View, since: int) -> Seen:
    struck = any(entry.get("step") and entry["seq"] > since for entry in view.notes("fault"))
    return seen(struck, f"the fault has {'' if struck else 'not '}struck")
