"""What the `gangs` fixture takes to describe a gang of several parts."""

from gpuconform.areas.gang.shape import Role, Subgroups

__all__ = ["Role", "Subgroups"]
