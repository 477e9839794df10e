"""What is required. Each area has a folder, which holds all that knows of it."""
