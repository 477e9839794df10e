"""Keeps a crash between two scenarios from being hidden by the restart before the next one."""

from gpuconform.engine.harness import Harness
from gpuconform.engine.scenario import Scenario
from gpuconform_fixtures.history import Journal


class CrashWatch:
    def __init__(self, harness: Harness) -> None:
        self.previous: Scenario | None = None
        self.is_accounted_for = False
        """A program that is not running now is already in a history, or did not start."""
        self.before_first_scenario: dict[str, str] = {}
        """By requirement: the crashes that no scenario's history has yet."""
        self._harness = harness

    def since_last_scenario(self) -> dict[str, str] | None:
        """The entry for a crash that no history has yet."""
        harness = self._harness
        if self.is_accounted_for or not (crash := harness.implementation.crashed()):
            return None
        harness.cluster.examine()
        if harness.cluster.trouble() or harness.heartbeat.longest_stall(harness.prepared_at) > harness.timing.stall:
            return None
        if earlier := self.previous:
            message = f"After the scenario {earlier.name}, {crash}"
            return {"message": message, "requirement": earlier.requirement.id, "scenario": earlier.name}
        return {"message": f"After its first probe, {crash}"}

    def end_scenario(self, scenario: Scenario, journal: Journal, *, was_started: bool, has_crashed: bool) -> None:
        while self.before_first_scenario:
            requirement, message = self.before_first_scenario.popitem()
            if not has_crashed:  # otherwise it is taken for the same one
                journal.append("crash", message=message, requirement=requirement, scenario="pace")
        self.previous = scenario if was_started and not has_crashed else None
        self.is_accounted_for = self.previous is None
