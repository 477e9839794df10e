"""The scenarios of DRA and PREP."""
