"""Builds the reference's image."""
