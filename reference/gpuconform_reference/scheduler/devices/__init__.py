"""Dynamic Resource Allocation: devices for a pod's ResourceClaims. Start reading at `claims`, then `search`."""
