"""`sweep` and `explore`: they make lists of steps, run them on a few workers, and save those that fail."""
