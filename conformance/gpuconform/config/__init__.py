"""What users write and pass: the target file, what all dialects share, timing, and the options."""
