"""A small scheduler, claim controller and device plugin that keep every promise that the kit checks."""
