"""What the areas share: conditions on pods, probes, a node's capacity, and the base of steps."""
