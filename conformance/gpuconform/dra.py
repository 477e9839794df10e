"""What a scenario of your own gives to the `dra` fixture."""

from gpuconform.areas.dra.shapes import ALL, Device, Request, card, gpus, partitions

__all__ = ["ALL", "Device", "Request", "card", "gpus", "partitions"]
