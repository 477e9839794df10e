"""`gpuconform bench`: the same seeded work for each target, timed from the history and judged by the invariants."""
