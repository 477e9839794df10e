"""The reference device plugin: it gives each container the card that the scheduler decided, or refuses."""
