"""One try of one scenario: from its world to its verdict."""

from __future__ import annotations

import contextlib
import re
import traceback
from pathlib import Path
from typing import TYPE_CHECKING

from gpuconform import sites
from gpuconform.drivers import driver_class
from gpuconform.judge.offence import add_evidence
from gpuconform.judge.verdicts import Verdict
from gpuconform.report.model import Try
from gpuconform.scenario import Scenario
from gpuconform.waiting import ScenarioOver
from gpuconform.world import Unsupported, World
from gpuconform_clusters import strangers
from gpuconform_clusters.api import ApiError
from gpuconform_clusters.errors import BadInput, CannotStage, StartError
from gpuconform_clusters.kinds import NODE, POD
from gpuconform_fixtures.history import Damaged
from gpuconform_fixtures.objects import name_of, requests_of, uid_of
from gpuconform_fixtures.stage import KitError

if TYPE_CHECKING:
    from gpuconform.lab import Lab

_LOG_LINES = 300


class Trial:
    def __init__(self, lab: Lab, scenario: Scenario, label: str) -> None:
        self._lab = lab
        self._scenario = scenario
        self._is_prepared = False
        name = ".".join(filter(None, (scenario.requirement.id, scenario.name[:120], label)))
        self._history = Path("histories") / (re.sub(r"[^\w.-]+", "-", name).replace("-.", ".").strip("-") + ".jsonl")
        self.world, self._judge = lab.new_world(lab.options.out / self._history, scenario.requirement.id, scenario.name)

    def prepare(self) -> World:
        self._note_late_crash()
        self._lab.prepare(proxied=self._scenario.proxy)
        self._is_prepared = True
        if self._scenario.proxy:
            self._lab.proxy.note = self.world.stage.journal.note
        return self.world

    def call(self) -> None:
        scenario, world = self._scenario, self.prepare()
        arguments = {name: world.driver(driver_class(name)) for name in scenario.drivers}
        wanted = scenario.function.__code__.co_varnames[: scenario.function.__code__.co_argcount]
        scenario.function(**arguments, **{k: v for k, v in (("world", world), ("case", scenario.case)) if k in wanted})

    def end(self, error: BaseException | None) -> Try:
        """Closes the history, judges it and removes the scenario's objects."""
        lab, world, journal = self._lab, self.world, self.world.stage.journal
        if error is None:
            try:
                world.stage.drain()
            except (ApiError, KitError) as failure:
                error = failure
        if self._is_prepared:
            world.note_crash()
        self._note_error(error)
        if isinstance(error, KeyboardInterrupt):
            lab.tears_down = False  # the end of the run removes everything
        elif self._needs_explaining:
            self._note_disturbances()
        seconds, log = journal.now(), lab.implementation.log(journal.started) if self._needs_explaining else []
        try:
            lab.clear_away(world)
        except (ApiError, KitError, StartError):  # the names are never reused, so what is left disturbs nothing
            lab.spoil()
        if self._is_prepared and lab.tears_down and not lab.cluster.trouble():
            world.note_crash()  # the teardown is a part of the scenario
        while lab.early_crashes:
            requirement, message = lab.early_crashes.popitem()
            if not self._judge.has_crashed:  # otherwise it is taken for the same one
                journal.append("crash", message=message, requirement=requirement, scenario="pace")
        lab.previous = self._scenario if self._is_prepared and not self._judge.has_crashed else None
        lab.crash_is_known = lab.previous is None
        if self._needs_explaining:
            for line in (log or lab.implementation.log(journal.started))[-_LOG_LINES:]:
                journal.append("log", when=round(line.at - journal.started, 3), process=line.process, text=line.text)
            if not lab.silent or world.stage.last_write:
                lab.spoil()
        journal.close()
        outcome = self._judge.outcome()
        if journal.lost and outcome.verdict != Verdict.FAILED:
            outcome = outcome.model_copy(update={"verdict": Verdict.INCONCLUSIVE, "message": journal.lost})
        with contextlib.suppress(BadInput, Damaged):
            add_evidence(outcome, journal.path)
        return Try(**dict(outcome), history=self._history.as_posix(), seconds=round(seconds, 3))

    @property
    def _needs_explaining(self) -> bool:
        return bool(self._judge.findings) or self._judge.outcome().verdict == Verdict.INCONCLUSIVE

    def _note_late_crash(self) -> None:
        """A program that ended since the last scenario is about to be started again, and that must not hide it."""
        lab, journal = self._lab, self.world.stage.journal
        if lab.crash_is_known or not (crash := lab.implementation.crashed()):
            return
        lab.cluster.examine()
        if lab.cluster.trouble() or lab.heartbeat.longest_stall(lab.prepared_at) > lab.target.timing.stall:
            return
        if earlier := lab.previous:
            message = f"After the scenario {earlier.name}, {crash}"
            journal.note("crash", message=message, requirement=earlier.requirement.id, scenario=earlier.name)
        else:
            journal.note("crash", message=f"After its first probe, {crash}")

    def _note_disturbances(self) -> None:
        """Before anybody is blamed: whether the cluster is well, and whether others have had a hand in the scenario."""
        cluster, note, state = self._lab.cluster, self.world.stage.journal.note, self.world.state
        cluster.examine()
        if trouble := cluster.trouble():
            note("disturbance", message=trouble, excuses=["crash"])
            return
        with self.world.frozen():
            lost = [name_of(node) for node in state.gone(NODE) if uid_of(node) not in state.deleted_by_kit]
        if lost and cluster.name == "existing":
            message = (
                f"Somebody deleted the simulated node {lost[0]}, as a cloud's controller does with a node that has no "
                "machine. Under [patch.node], give it whatever exempts a node from yours."
            )
            note("disturbance", message=message, excuses=["violation"])
        with contextlib.suppress(ApiError):
            waiting = sites.waiting_strangers(self._lab.target, cluster)
            if rivals := [pod for pod in waiting if any("/" in resource for resource in requests_of(pod))]:
                with self.world.frozen():
                    has_victims = any(state.is_evicted(uid_of(pod)) for pod in (*state.all(POD), *state.gone(POD)))
                preempts = has_victims and any(pod["spec"].get("priority", 0) > 0 for pod in rivals)
                message = (
                    "The scheduler may have held the scenario's GPUs for somebody's waiting pod, which tolerates the "
                    f"kit's taint: {strangers.named(rivals)}. Run it again when that is bound."
                )
                note("disturbance", message=message, excuses=["violation"] * preempts)

    def _note_error(self, error: BaseException | None) -> None:
        note, text = self.world.stage.journal.note, str(error)
        if error is None or isinstance(error, ScenarioOver):
            return
        if isinstance(error, Unsupported):
            note("skip", verdict=Verdict.UNSUPPORTED, message=text)
        elif isinstance(error, CannotStage):
            note("skip", verdict=Verdict.NOT_RUN, message=text)
        elif isinstance(error, KitError | StartError):
            note("trouble", message=text)
        elif isinstance(error, ApiError):
            note("trouble", message=f"A request of the kit's own failed: {text}")
        elif isinstance(error, KeyboardInterrupt):
            note("trouble", message="The run was interrupted.")
        else:
            frame = traceback.extract_tb(error.__traceback__)[-1]
            where = f"{Path(frame.filename).name}, line {frame.lineno}"
            if isinstance(error, AssertionError) and not _is_the_kits(frame.filename):
                note("assertion", message=f"the scenario's assertion at {where} failed: {text or frame.line}")
            else:
                note("trouble", message=f"The scenario stopped with {type(error).__name__} at {where}: {text}")


def _is_the_kits(filename: str) -> bool:
    import gpuconform_clusters
    import gpuconform_fixtures

    packages = (__file__, gpuconform_fixtures.__file__, gpuconform_clusters.__file__)
    return any(Path(filename).is_relative_to(Path(each).parent) for each in packages)
