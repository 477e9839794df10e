"""Shares of a card, and their handshake with the device plugin: SHARE and HAND."""
