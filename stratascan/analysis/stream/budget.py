"""Whether an input fits in memory, and if not, how much of it is held at a time."""

from dataclasses import dataclass

from stratascan.core.errors import InputError
from stratascan.core.memory import available_memory, memory_limit

MOST_SAMPLED, FEWEST_SAMPLED = 1 << 19, 1 << 11
CHUNK_VALUES, CHUNKS_IN_A_PIECE = 1 << 20, 16
# Measured peaks, rounded up.
LIBRARY_BYTES, LEAST_BYTES = 450 << 20, 700 << 20  # The least allows for drawing the report.
_ROW_BYTES, _VALUE_BYTES = 500, 40
_NARROW, _FURTHER_VALUE_BYTES = 64, 24  # The search keeps wide rows more compactly.
_CHUNK_VALUE_BYTES, _TEXT_COPIES = 110, 3


@dataclass(frozen=True)
class Budget:
    """``width`` is that of the widest input."""

    total: int
    width: int

    @classmethod
    def of(cls, asked: int | None, width: int) -> Budget:
        """By default, what is free and what this process has loaded already."""
        return cls(min(asked or available_memory() + LIBRARY_BYTES // 2, memory_limit()), width)

    def holds(self, rows: int, text: int = 0) -> bool:
        """Whether so many rows can be clustered at once, and so many bytes of text parsed."""
        return max(self.needed(rows), LIBRARY_BYTES + _TEXT_COPIES * text) <= self.total

    def needed(self, rows: int) -> int:
        narrow = min(self.width, _NARROW)
        values = _VALUE_BYTES * narrow + _FURTHER_VALUE_BYTES * (self.width - narrow)
        return LIBRARY_BYTES + rows * (_ROW_BYTES + values)

    @property
    def sample_rows(self) -> int:
        """A power of two, so that a little more or less free memory seldom changes the result."""
        rows = MOST_SAMPLED
        while rows > FEWEST_SAMPLED and self._spare(rows) < self._thread_bytes:
            rows //= 2
        return rows

    @property
    def chunk_rows(self) -> int:
        return max(CHUNK_VALUES // max(self.width, 16), 1)

    @property
    def piece_rows(self) -> int:
        return CHUNKS_IN_A_PIECE * self.chunk_rows

    def threads(self, most: int) -> int:
        """How many pieces can be worked on at once."""
        return min(most, self._spare(self.sample_rows) // self._thread_bytes)

    def require_room(self) -> None:
        least = max(LEAST_BYTES, self.needed(FEWEST_SAMPLED) + self._thread_bytes)
        if self.total < least:
            raise InputError(
                f"Clustering these files takes at least {shown_size(least)} of memory, and there "
                f"is {shown_size(self.total)}. Raise --memory, or free some."
            )

    @property
    def _thread_bytes(self) -> int:
        return _CHUNK_VALUE_BYTES * CHUNK_VALUES

    def _spare(self, sampled: int) -> int:
        return self.total - self.needed(sampled)


def shown_size(size: int) -> str:
    return f"{size / 2**30:,.1f} GiB" if size >= 2**30 else f"{-(-size // 2**20):,} MiB"
