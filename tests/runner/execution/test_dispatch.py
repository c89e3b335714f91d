from types import SimpleNamespace

import pytest

from stratascan.runner.cells import Job, Outcome, Record
from stratascan.runner.execution import local
from stratascan.runner.execution.dispatch import Ceilings, Room, dispatch


class Unbounded:
    """Starts everything it is given; one seed goes over its limit at n = 200."""

    def __init__(self):
        self.running = []

    def start(self, cell):
        self.running.append(cell)
        return True

    def collect(self):
        cell = self.running.pop(0)
        over = (cell.method, cell.n, cell.seed) == ("DBSCAN", 200, 2)
        return [(cell, Outcome(Record("timeout" if over else "ok")))]


def test_a_limit_spares_only_that_methods_larger_sizes(plan):
    cells = plan(
        "seeds: [1, 2]\nmethods: [DBSCAN, OPTICS]\n"
        "cases: [{family: moons_2d, n: [400, 100, 200]}, {id: big, family: moons_2d, n: 800}]"
    ).cells
    ended = list(dispatch(cells, Ceilings([], {}), Unbounded(), lambda cell: cell))
    assert sorted(cell.key for cell, _ in ended) == sorted(cell.key for cell in cells)
    skipped = sorted((cell.method, cell.n) for cell, outcome in ended if outcome is None)
    assert skipped == [("DBSCAN", 400)] * 2 + [("DBSCAN", 800)] * 2


@pytest.mark.parametrize(
    ("room", "jobs", "at_once"),
    [(Room(9, 9e3), None, 4), (Room(9, 9e3), 3, 3), (Room(9, 2500), 8, 2), (Room(1, 500), 8, 1)],
)
def test_local_jobs_never_overcommit(plan, monkeypatch, room, jobs, at_once):
    cells = plan(
        "limits: {threads: 2, memory_mb: 1000}\nseeds: [1, 2, 3, 4, 5, 6]\n"
        "methods: [DBSCAN]\ncases: [moons_2d]"
    ).cells
    monkeypatch.setattr(local, "Supervisor", lambda _: SimpleNamespace(run=lambda job: None))
    executor = local.LocalExecutor(room, jobs)
    assert sum(executor.start(Job(cell, None, None)) for cell in cells) == at_once
