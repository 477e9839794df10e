"""What `doctor` and `detect` tell a user about their machine and their target file."""
