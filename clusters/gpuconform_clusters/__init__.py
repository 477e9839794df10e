"""Where scenarios run, and how an implementation is started and stopped there."""
