"""The reference claim controller.

`plan.plan` is a pure function from a snapshot of the cluster to ordered writes. `shell` watches, reads and writes.
"""
