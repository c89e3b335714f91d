"""Running a protocol: plan it, find what is missing, execute that, and write the tables."""

import logging
import re
import time
from collections.abc import Collection
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from stratascan.core.errors import InputError
from stratascan.core.memory import available_memory
from stratascan.runner.cells import Cell, Job, Outcome, Record
from stratascan.runner.console import Progress, warn_of_raw_cases
from stratascan.runner.execution.dispatch import Ceilings, Executor, Room, dispatch
from stratascan.runner.execution.processes import MIB
from stratascan.runner.protocol.grid import case_digest
from stratascan.runner.protocol.plan import Plan, plan_protocol
from stratascan.runner.protocol.schema import find_protocol
from stratascan.runner.provenance import provenance
from stratascan.runner.store import Store

if TYPE_CHECKING:
    from stratascan.runner.results import Run

TABLE_SECONDS = 30  # How often the Parquet tables are brought up to date in mid-run.

_log = logging.getLogger("stratascan")


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of ``stratascan run``.

    Parameters
    ----------
    out : Path, optional
        The run folder; ``runs/NAME`` by default.
    data_dir : Path, optional
        Where the cases' files are.
    methods, cases : collection of str, optional
        Run only these.
    jobs : int, optional
        The most cells at once; by default as many as the cores and the memory hold.
    scheduler : str, optional
        The address of a Dask scheduler, on whose workers the cells then run.
    wait : float, default=30
        Seconds to wait for a Dask worker.
    retry_failed, force : bool, default=False
        Run failed cells again; run all selected cells again.
    """

    out: Path | None = None
    data_dir: Path | None = None
    methods: Collection[str] = ()
    cases: Collection[str] = ()
    jobs: int | None = None
    scheduler: str | None = None
    wait: float = 30
    retry_failed: bool = False
    force: bool = False


class Runner:
    """A checked protocol and its run folder. Nothing is written before ``run``.

    Parameters
    ----------
    protocol : str or Path
        A YAML file, or the name of a shipped protocol.
    options : Options
        Where and how to run it.

    Raises
    ------
    InputError
        If the protocol has a mistake, or the folder holds files that a run would replace.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> with TemporaryDirectory() as folder:
    ...     options = Options(out=Path(folder), methods=["kNN-DBSCAN"], cases=["moons_2d"])
    ...     run = Runner("quick", options).run()
    >>> run.cells.select(["case", "method", "status"]).to_pylist()
    [{'case': 'moons_2d', 'method': 'kNN-DBSCAN', 'status': 'ok'}]
    """

    def __init__(self, protocol: str | Path, options: Options) -> None:
        self.options = options
        self.plan: Plan = plan_protocol(find_protocol(protocol), options.data_dir)
        self.selected = self.plan.select(options.methods, options.cases)
        name = re.sub(r"[^\w-]+", "-", self.plan.name)[:60]
        self.store = Store(options.out or Path("runs", name))
        self.store.check_usable()
        chosen = {cell.case for cell in self.selected}
        warn_of_raw_cases(case for case in self.plan.cases if case.name in chosen)

    def kept_records(self) -> dict[str, Record]:
        """The stored records, less those that the options ask to run again."""
        records = self.store.records(self.plan.cells) if self.store.folder.exists() else {}
        for cell in self.selected:
            record = records.get(cell.key)
            failed = record and record.status != "ok" and (record.lost or self.options.retry_failed)
            if (failed or self.options.force) and not cell.skipped:
                records.pop(cell.key, None)
        return records

    def run(self) -> Run:
        """Run the cells that have no result yet. The tables are written even after an interruption.

        Returns
        -------
        Run
            The results, earlier ones included. A cell that fails has a status, and raises nothing.
        """
        from stratascan.runner.results import Run

        with self.store.locked():
            records = self.kept_records()
            todo = self.missing(records)
            # Pairs that were not asked for this time stay in the tables if they have a result.
            pairs = {(cell.case, cell.method) for cell in self.selected}
            pairs |= {(cell.case, cell.method) for cell in self.plan.cells if cell.key in records}
            shown = [cell for cell in self.plan.cells if (cell.case, cell.method) in pairs]
            run = Run(self.store, provenance(self.plan), shown, records)
            with closing(self._executor(todo)) as executor:
                self.store.write_plan(run.provenance, shown)
                self._store_data({cell.data.digest for cell in shown})
                for cell in self.selected:
                    if cell.key not in records:  # After an interruption it would pass for new.
                        self.store.discard(cell)
                try:
                    self._execute(todo, executor, run)
                except BaseException:
                    with suppress(InputError):
                        run.write_tables()
                    raise
            run.write_tables()
        return run

    def missing(self, records: dict[str, Record]) -> list[Cell]:
        """One cell for each fit that is still to do. Announces how many there are."""
        ceilings = Ceilings(self.plan.cells, records)
        unfinished = [cell for cell in self.selected if cell.key not in records]
        todo = {cell.key: cell for cell in unfinished if not ceilings.reason_to_skip(cell)}
        total, done = len(self.selected), len(self.selected) - len(unfinished)
        counts = f"{total:,} cells, {done:,} done, {len(todo):,} to run"
        _log.warning("%s: %s, in %s", self.plan.name, counts, self.store.folder)
        return list(todo.values())

    def _execute(self, todo: list[Cell], executor: Executor, run: Run) -> None:
        folder = self.plan.path.absolute().parent

        def job(cell: Cell) -> Job:
            return Job(cell, folder, self.store.data_path(cell.data.digest).absolute())

        saver, ceilings = _Saver(run), Ceilings(self.plan.cells, run.records)
        with Progress(len(todo)) as progress:
            for cell, outcome in dispatch(todo, ceilings, executor, job, saver.is_stuck):
                if outcome:
                    saver.save(cell, outcome)
                progress.ended(cell, outcome.record if outcome else None)
        if saver.failure:
            raise saver.failure

    def _store_data(self, digests: set[str]) -> None:
        """Keep each prepared file in the run folder, where cells, scoring and reports read it."""
        for case in self.plan.cases:
            digest = case.data.digest
            if case.load and digest in digests and not self.store.has_data(digest):
                prepared = case.load()
                if case_digest(prepared) != digest:
                    raise InputError(f"{case.entry.file} changed while it was being read.")
                self.store.write_data(digest, prepared)

    def _executor(self, todo: list[Cell]) -> Executor:
        if self.options.scheduler and todo:
            from stratascan.runner.execution.dask import DaskExecutor

            return DaskExecutor(self.options.scheduler, todo, self.options.jobs, self.options.wait)
        from stratascan.core.threads import thread_count
        from stratascan.runner.execution.local import LocalExecutor

        room = Room(thread_count(None), available_memory() / MIB)
        if not all(room.holds([cell]) for cell in todo):
            _log.warning("Warning: cells whose limits exceed this machine's %s run alone.", room)
        return LocalExecutor(room, self.options.jobs)


class _Saver:
    """Stores outcomes. One that cannot be written is held, and tried again when the next ends."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.failure: InputError | None = None
        self._held: list[tuple[Cell, Outcome]] = []
        self._tables_written = time.monotonic()

    def is_stuck(self) -> bool:
        return bool(self._held)

    def save(self, cell: Cell, outcome: Outcome) -> None:
        was_stuck, pending = self.is_stuck(), [*self._held, (cell, outcome)]
        self._held, self.failure = [], None
        for cell, outcome in pending:
            try:
                self.run.store.write_outcome(cell, outcome)
                self.run.records[cell.key] = outcome.record
            except InputError as error:
                self._held.append((cell, outcome))
                self.failure = error
        if self._held and not was_stuck:
            _log.warning(
                "Warning: a result cannot be saved. Free some disk space: the run goes on if there "
                "is room when a running cell ends."
            )
        if not self._held and time.monotonic() > self._tables_written + TABLE_SECONDS:
            with suppress(InputError):  # No reason to end cells. The last write will report it.
                self.run.write_tables()
            self._tables_written = time.monotonic()
