"""One module for each command. Each has `declare(parser)` and `main(arguments)`, and imports its work late."""
