"""The bugs that may be read, and used to improve the kit."""
