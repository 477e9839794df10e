"""The pytest plugin. It is loaded only for a run that names a target or the kit."""
