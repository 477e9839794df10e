"""The bugs that had no part in the kit when it was measured on them."""
