"""What pytest loads in every project where the kit is installed. It does nothing unless the command line asks."""

from collections.abc import Generator

import pytest


@pytest.hookimpl(wrapper=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    yield  # a project's own conftest.py may declare a --target, and then the option is not ours
    names_kit = "--pyargs" in args and any(arg.partition(".")[0] == "gpuconform" for arg in args)
    names_target = any(arg.partition("=")[0] == "--target" for arg in args)
    if names_kit or (names_target and not _is_declared("--target", parser)):
        early_config.pluginmanager.import_plugin("gpuconform.pytest_plugin.hooks")


def _is_declared(option: str, parser: pytest.Parser) -> bool:
    return f"{option}=x" not in parser.parse_known_and_unknown_args([f"{option}=x"])[1]


def pytest_runtest_setup(item: pytest.Item) -> None:
    is_scenario = hasattr(getattr(item, "function", None), "gpuconform_scenarios")
    if is_scenario and not item.config.pluginmanager.has_plugin("gpuconform.pytest_plugin.hooks"):
        pytest.skip("a gpuconform scenario runs only with --target")
