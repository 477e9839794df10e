"""The scenarios of the toy area."""
