"""A condition on the processes that reach the API server through the fault proxy."""

from gpuconform.judge.conditions import Seen, condition, seen
from gpuconform.judge.view import View


@condition("the process {process} has called the API server", name="process/has-called")
def has_called(view: View, process: str) -> Seen:
    has = any(entry["process"] == process for entry in view.notes("caller"))
    return seen(has, f"{process} has {'' if has else 'not '}called the API server")
