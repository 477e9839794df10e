"""Every way to run and check the project. Arguments after `--` go to the command of the session."""

import os
import shutil
from pathlib import Path

import nox

NEWEST_PYTHON = "3.14"

nox.options.sessions = ["lint", "tests", "conformance"]
nox.options.reuse_existing_virtualenvs = True


def install(session: nox.Session, *extras: str) -> None:
    """The fake NVML is compiled on first use, so a machine with no C compiler gets one from PyPI."""
    if not any(map(shutil.which, ("cc", "gcc", "clang"))):
        extras = (*extras, "ziglang")
    session.install("-e", f".[{','.join(extras)}]" if extras else ".")
    # As pip does for what is not editable. Under PYTHONDONTWRITEBYTECODE, each worker would compile the kit anew.
    session.run_install("python", "-m", "compileall", "-q", "conformance", "fixtures", "clusters", "reference")


def run_pytest(session: nox.Session, *arguments: str) -> None:
    """With up to four workers, more than there are cores, since most tests wait for a cluster."""
    code = "from gpuconform.engine.workers import first_workers; print(first_workers(4, per_core=3))"
    if workers := session.run("python", "-c", code, silent=True):
        session.run("pytest", *arguments, "-n", workers.strip(), "--dist=worksteal", "--durations=20", *session.posargs)


@nox.session
def conformance(session: nox.Session) -> None:
    """Run the suite, by default against the reference."""
    install(session)
    session.run("gpuconform", "run", *session.posargs)


@nox.session
def tests(session: nox.Session) -> None:
    """Test the kit and the reference."""
    install(session, "test")
    run_pytest(session)


@nox.session
def mutants(session: nox.Session) -> None:
    """A broken implementation for each requirement. With `-- --all`, every one, on every case and a neighbour."""
    install(session, "test")
    run_pytest(session, "-m", "mutant")


@nox.session
def soak(session: nox.Session) -> None:
    """Repeat the suite with other seeds and orders, half of the runs under load, and compare the verdicts."""
    install(session)
    session.run("python", "tests/soak.py", *session.posargs)


@nox.session
def bench(session: nox.Session) -> None:
    """Time the suite against the creation of an empty kind cluster. It needs kind."""
    install(session)
    session.run("python", "tests/speed.py", *session.posargs)


@nox.session
def peers(session: nox.Session) -> None:
    """Run each bundled target of a real scheduler whose variables are all set."""
    targets = sorted(Path("conformance/gpuconform/targets").glob("*.toml"))
    wanted = {path.stem: nox.project.load_toml(path).get("variables") for path in targets}
    names = [name for name, variables in wanted.items() if variables and variables.keys() <= os.environ.keys()]
    if not names:
        session.error("No target has all of its variables set. `gpuconform doctor kai` names those of one.")
    install(session)
    failed = []
    for name in names:
        try:
            session.run("gpuconform", "run", name, f"--out=gpuconform-report-{name}", *session.posargs)
        except nox.command.CommandFailed:
            failed.append(name)
    if failed:
        session.error(f"The status was not 0 for {', '.join(failed)}.")


@nox.session
def lint(session: nox.Session) -> None:
    """ruff, mypy and import-linter."""
    install(session, "lint")
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("mypy")
    session.run("lint-imports")


def run_a_few_scenarios(session: nox.Session) -> None:
    """They use the plugin's gRPC, a refused write, the proxy and two workers, and write every file of the report."""
    only = "--only=GANG-02,TXN-15,SHARE-33,HAND-04,SET-04"
    session.run("gpuconform", "run", "reference", only, "-n=2", f"--out={session.create_tmp()}", *session.posargs)


@nox.session(reuse_venv=False)
def lowest(session: nox.Session) -> None:
    """A few scenarios, with the lowest declared version of each dependency."""
    floors = nox.project.load_toml("pyproject.toml")["project"]["dependencies"]
    session.install("-e", ".", *(each.replace(">=", "==") for each in floors))
    run_a_few_scenarios(session)


@nox.session(python=NEWEST_PYTHON, venv_backend="micromamba|virtualenv")
def newest(session: nox.Session) -> None:
    """A few scenarios, and the tests of TLS, on the newest Python."""
    install(session, "test")
    run_a_few_scenarios(session)
    session.run("pytest", "tests/clusters/test_api.py")
