"""The folder of results. Each line and each result is on disk as soon as it is known, so a timeout loses nothing."""

from collections.abc import Generator, Iterable
from contextlib import AbstractContextManager, closing
from pathlib import Path

from hopbench.report.formatting import milliseconds, result_phrase
from hopbench.schema.record import Record
from hopbench.schema.record_files import new_record, recorded
from hopbench.schema.results import Result, TimingResult
from hopbench.timing.matrix import Matrix
from hopbench.timing.runner import Run


class Folder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.path.mkdir(parents=True, exist_ok=True)

    def log(self, line: str) -> None:
        """Print a line, and append it to log.txt."""
        print(line, flush=True)
        with (self.path / "log.txt").open("a", encoding="utf-8") as log:
            print(line, file=log)

    def time(self, name: str, matrices: Iterable[Matrix]) -> list[TimingResult]:
        """Time the matrices in turn, into the record NAME.json."""
        with self._new_record(name) as (record, path):
            for matrix in matrices:
                self._log_each(Run(matrix, record).results(path, status=lambda _doing, _cell: None))
        return record.timings

    def record(self, name: str, results: Generator[Result, None, None]) -> list[Result]:
        """Keep the results of checks or hazards in the record NAME.json."""
        with self._new_record(name) as (record, path):
            self._log_each(recorded(results, record, path))
        return record.results

    def _new_record(self, name: str) -> AbstractContextManager[tuple[Record, Path]]:
        if (path := self.path / f"{name}.json").exists():
            path.replace(f"{path}.previous")
        return new_record(name, path)

    def _log_each(self, results: Generator[Result, None, None]) -> None:
        with closing(results):
            for result in results:
                seconds = result.seconds_per_batch if isinstance(result, TimingResult) else None
                details = [result.verdict, f"{milliseconds(seconds)} per batch" if seconds else None, result.reason]
                self.log(f"{result_phrase(result)}: {', '.join(filter(None, details))}")
