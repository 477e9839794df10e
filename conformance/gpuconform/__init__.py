"""The conformance kit for Kubernetes GPU schedulers.

The names here, the pytest fixtures and what the manual documents are the public interface. They are imported on first
use, because pytest imports this package in every project where the kit is installed.
"""

import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from gpuconform.areas.common.pods import is_bound, is_evicted, is_gone
    from gpuconform.engine.scenario import requirement
    from gpuconform.judge.conditions import all_of, any_of, condition, seen

__all__ = ["all_of", "any_of", "condition", "is_bound", "is_evicted", "is_gone", "requirement", "seen"]
__version__ = "0.1.0"


def __getattr__(name: str) -> object:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = (
        "engine.scenario"
        if name == "requirement"
        else "areas.common.pods"
        if name.startswith("is_")
        else "judge.conditions"
    )
    return pkgutil.resolve_name(f"{__name__}.{module}:{name}")
