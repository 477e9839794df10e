"""The parts of a share dialect. Each builds on the one before: requests, inventories, decisions."""
