"""Dynamic Resource Allocation: a scheduler's claims, and the node's driver."""
