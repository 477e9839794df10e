"""The device plugin's half of the area: its fixture, nodes, conditions and steps."""
