"""The scenarios, one or more for each requirement."""
