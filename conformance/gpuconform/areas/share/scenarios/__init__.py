"""The scenarios of this area's requirements."""
