"""The conditions that scenarios wait for or forbid, and the invariants that judge every scenario."""

import functools
import importlib
import pkgutil


@functools.cache
def load_checks() -> None:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
