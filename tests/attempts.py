"""One attempt at a scenario, for tests of its verdict that share a machine with other tests."""


def attempt(runner, scenario, label=""):
    """A stall makes a miss or a crash inconclusive, and `run` then tries again. So does this, for a stall alone."""
    tried = runner.run_once(scenario, label=label)
    is_excused = tried.verdict == "inconclusive" and tried.message.startswith("The cluster stalled")
    return runner.run_once(scenario, label=label) if is_excused else tried
