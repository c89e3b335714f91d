"""Feeding cells to an executor, small sizes first, so that a limit spares the larger ones."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Protocol

from stratascan.runner.cells import OVER_LIMIT, Cell, Job, Outcome, Record


@dataclass(frozen=True)
class Room:
    """What a machine, or a cluster's worker, has to give."""

    cores: float
    memory_mb: float

    def holds(self, cells: list[Cell]) -> bool:
        return (
            sum(cell.limits.threads for cell in cells) <= self.cores
            and sum(cell.limits.memory_mb for cell in cells) <= self.memory_mb
        )

    def __str__(self) -> str:
        return f"{self.cores:g} thread(s) and {self.memory_mb:,.0f} MiB"


class Executor(Protocol):
    def start(self, job: Job) -> bool:
        """Start the job, unless there is no room for it just now."""

    def collect(self) -> list[tuple[Cell, Outcome]]:
        """Wait a moment, and return the cells that have ended."""

    def close(self) -> None:
        """Stop whatever still runs."""


class Ceilings:
    """For each series, the smallest size at which the method went over a limit."""

    def __init__(self, cells: Iterable[Cell], records: Mapping[str, Record]) -> None:
        self._lowest: dict[str, tuple[int, str]] = {}
        for cell in cells:
            if cell.key in records:
                self.note(cell, records[cell.key])

    def note(self, cell: Cell, record: Record) -> None:
        if record.status in OVER_LIMIT and cell.n:
            reached = cell.n, record.status
            self._lowest[cell.series] = min(self._lowest.get(cell.series, reached), reached)

    def reason_to_skip(self, cell: Cell) -> str | None:
        n, status = self._lowest.get(cell.series, (None, None))
        if n and cell.n and cell.n > n:
            return f"Not tried, after {status} at n={n:,}."
        return cell.skipped


def dispatch(
    cells: list[Cell],
    ceilings: Ceilings,
    executor: Executor,
    job: Callable[[Cell], Job],
    paused: Callable[[], bool] = lambda: False,
) -> Iterator[tuple[Cell, Outcome | None]]:
    """Yield each cell as it ends, with no outcome if it was skipped.

    While ``paused``, no cell starts. If that lasts until the running ones have ended, it stops.
    """
    unfinished = Counter((cell.series, cell.n) for cell in cells)
    # A size waits until all the seeds of the size below it have ended.
    waiting: dict[str, dict[int | None, list[Cell]]] = defaultdict(dict)
    ready: deque[Cell] = deque()
    lowest: dict[str, int | None] = {}
    for cell in sorted(cells, key=lambda cell: cell.n or 0):
        if lowest.setdefault(cell.series, cell.n) == cell.n:
            ready.append(cell)
        else:
            waiting[cell.series].setdefault(cell.n, []).append(cell)

    remaining, running = len(cells), 0
    while remaining and (running or not paused()):
        ended: list[tuple[Cell, Outcome | None]] = []
        while ready and not paused():
            if ceilings.reason_to_skip(ready[0]):
                ended.append((ready[0], None))
            elif executor.start(job(ready[0])):
                running += 1
            else:
                break
            ready.popleft()
        for cell, outcome in ended or executor.collect():
            remaining -= 1
            unfinished[cell.series, cell.n] -= 1
            if outcome:
                running -= 1
                ceilings.note(cell, outcome.record)
            if not unfinished[cell.series, cell.n] and (sizes := waiting[cell.series]):
                ready.extend(sizes.pop(next(iter(sizes))))
            yield cell, outcome
