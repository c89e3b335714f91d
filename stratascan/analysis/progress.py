"""Progress on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

from stratascan.core.terminal import console, printable, say


@contextmanager
def step(doing: str) -> Iterator[None]:
    """Show a spinner and a clock on a terminal, and afterwards the time taken."""
    start, screen = time.perf_counter(), console(stderr=True, soft_wrap=True)
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=screen, transient=True, disable=not screen.is_terminal) as bar:
        bar.add_task(printable(doing), total=None)
        yield
    say(f"{doing} took {time.perf_counter() - start:.1f} s.")
