"""The reference DRA driver: it publishes whole cards, and prepares them as CDI devices."""
