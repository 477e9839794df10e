"""`--shard K/N`: one of several machines' parts of a run."""

import argparse
import hashlib
import re
from collections.abc import Mapping
from typing import NamedTuple, Self

MOST_SHARDS = 256


class Shard(NamedTuple):
    number: int = 1
    of: int = 1

    @classmethod
    def parse(cls, text: str) -> Self:
        match = re.fullmatch(r"([0-9]{1,3})/([0-9]{1,3})", text or "1/1")
        if not (match and 1 <= int(match[1]) <= int(match[2]) <= MOST_SHARDS):
            raise argparse.ArgumentTypeError(f"{text[:20]!r} is not K/N, with K from 1 to N, and N up to {MOST_SHARDS}")
        return cls(int(match[1]), int(match[2]))

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    def part(self, seconds: Mapping[str, float]) -> set[str]:
        """Of work that every shard knows in advance. The longest goes first, to the shard that has least so far."""
        loads, own = [0.0] * self.of, set()
        for name in sorted(seconds, key=lambda name: (-seconds[name], name)):
            least = loads.index(min(loads))
            loads[least] += seconds[name]
            own |= {name} if least == self.number - 1 else set()
        return own

    def has(self, name: str) -> bool:
        """For work of which each shard learns by itself, so that their lists may differ."""
        digest = hashlib.sha256(name.encode()).digest()  # a CRC keeps names together that differ in their last digit
        return int.from_bytes(digest) % self.of == self.number - 1
