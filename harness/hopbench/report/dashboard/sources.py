"""The records that a dashboard shows, and the names by which links refer to their results."""

import hashlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from hopbench.report.terminal import printable
from hopbench.schema.cell import AXES
from hopbench.schema.identity import SETUP_AXES, WORKLOAD_AXES, identity_of
from hopbench.schema.record import Record
from hopbench.schema.results import Result, TimingResult


@dataclass(frozen=True)
class Source:
    """A record, under the name that the page gives it."""

    name: str
    record: Record
    digest: str  # of its file

    @property
    def is_synthetic(self) -> bool:
        """Whether it says that its figures are made up, as a test's are."""
        return self.record.extra.get("synthetic") is True

    @cached_property
    def gpus(self) -> list[str]:
        return sorted({result.gpu for result in self.record.results if result.gpu})

    @cached_property
    def machine(self) -> str:
        """`AMD EPYC, 2 cores`. Records with the same text are shown together."""
        facts = self.record.machine
        cores = facts.get("cores")
        words = [str(facts.get("cpu") or "unknown CPU")]
        if cores:
            words.append(f"{str(cores).removesuffix('.0')} {'core' if cores == 1 else 'cores'}")
        text = ", ".join(words + self.gpus)
        return printable(f"{text} (synthetic)" if self.is_synthetic else text)

    def id_of(self, result: Result) -> str:
        """`WHAT-RECORD`. Other records have no effect on it, and a later run of the same thing has the same `WHAT`."""
        return self._ids[id(result)]

    @cached_property
    def _ids(self) -> dict[int, str]:
        ids = {}
        repeats = Counter[str]()
        for result in self.record.results:
            subject = _subject(result)
            ids[id(result)] = f"{short_digest(f'{subject} {repeats[subject]}'.encode(), 10)}-{self.digest}"
            repeats[subject] += 1
        return ids


def _subject(result: Result) -> str:
    """What was run. Axes at their default are left out, so that adding an axis breaks no link."""
    if not isinstance(result, TimingResult):
        return ascii(identity_of(result))
    values = {name: getattr(result.cell, name) for name in sorted(("backend", *WORKLOAD_AXES, *SETUP_AXES))}
    return ascii({name: value for name, value in values.items() if value != AXES[name].default})


def short_digest(content: bytes, length: int) -> str:
    return hashlib.sha256(content).hexdigest()[:length]


def load_sources(paths: Sequence[Path]) -> list[Source]:
    """Each record once. It is named after its file alone, so that the page reveals no folder."""
    sources = []
    uses = Counter[str]()
    for path in {path.resolve(): path for path in paths}.values():
        record = Record.load(path)
        uses[path.name] += 1
        name = path.name if uses[path.name] == 1 else f"{path.name} ({uses[path.name]})"
        sources.append(Source(printable(name), record, short_digest(path.read_bytes(), 6)))
    return sources


def all_results(sources: Sequence[Source]) -> Iterator[tuple[Source, Result]]:
    return ((source, result) for source in sources for result in source.record.results)
