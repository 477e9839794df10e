"""How each family of implementations spells the same ideas. Only this package knows a dialect's names."""
