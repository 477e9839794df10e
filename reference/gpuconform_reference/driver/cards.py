"""The node's cards, from NVML, and the names that the driver gives them."""

from dataclasses import dataclass

import pynvml

DRIVER = "gpu.reference.gpuconform.io"


@dataclass(frozen=True)
class Card:
    uuid: str
    minor: int
    mib: int
    product: str

    @property
    def device(self) -> str:
        """It stays with the card when NVML's indexes shift."""
        return self.uuid.lower()


def discover() -> list[Card]:
    pynvml.nvmlInit()
    return [
        Card(
            pynvml.nvmlDeviceGetUUID(handle),
            pynvml.nvmlDeviceGetMinorNumber(handle),
            pynvml.nvmlDeviceGetMemoryInfo(handle).total >> 20,
            pynvml.nvmlDeviceGetName(handle),
        )
        for handle in map(pynvml.nvmlDeviceGetHandleByIndex, range(pynvml.nvmlDeviceGetCount()))
    ]
