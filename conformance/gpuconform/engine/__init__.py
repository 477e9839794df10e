"""Runs one scenario: a worker's cluster, the world, and waiting. It declares `Area`, and names no area."""
