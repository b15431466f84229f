"""Turns what the recorder left into one `LoaderProfile` per loader."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from hopbench.live import arrays_file
from hopbench.live.base import LoaderSettings
from hopbench.live.judge import LoaderJudge
from hopbench.live.stream_probe import read_probes
from hopbench.oracle.violation import Violation
from hopbench.profiling.replacement import Replacement, time_replacement
from hopbench.profiling.source_change import SourceChange, find_change
from hopbench.profiling.waits import Waits, read_waits
from hopsampler.errors import HopbenchError
from hopsampler.graph.graph import Graph
from hopsampler.sampling.seeds import read_seeds

_STATISTICAL_RULES = ("distribution", "stream")
_UNEXPRESSED_LINKS = "its seed links have several types or custom negatives"


@dataclass
class LoaderProfile:
    class_name: str
    module: str
    places: list[tuple[str, int]]
    length: int | None
    rank: int | None
    threads: int
    has_numba: bool
    folder: Path
    waits: Waits
    settings: LoaderSettings | None = None
    sizes: dict[str, int] = field(default_factory=dict)  # the numbers of nodes, edges and seeds
    verdict: Literal["ok", "wrong", "not judged"] = "not judged"
    reason: str = "the report was interrupted"  # if it was not judged
    batches_judged: int = 0
    violations: list[Violation] = field(default_factory=list)  # the first of each rule
    notes: list[str] = field(default_factory=list)
    replacement: Replacement | None = None
    change: SourceChange | None = None

    def to_json(self) -> dict[str, Any]:
        file, line = self.places[0] if self.places else (None, None)
        return {
            "loader": self.class_name,
            "file": file,
            "line": line,
            "rank": self.rank,
            "framework": self.settings and self.settings.framework,
            "kernel": self.settings and self.settings.kernel,
            "sizes": self.sizes,
            "waits": asdict(self.waits),
            "verdict": self.verdict,
            "reason": self.reason if self.verdict == "not judged" else None,
            "batches_judged": self.batches_judged,
            "violations": [asdict(violation) for violation in self.violations],
            "notes": self.notes,
            "hopbench": self.replacement and asdict(self.replacement),
            "change": self.change and asdict(self.change),
        }


def read_profiles(folder: Path) -> list[LoaderProfile]:
    """The loaders' waits, in the order of their first use. `analyze` adds the rest."""
    profiles = []
    for events in sorted(folder.glob("loader-*/events")):
        about = json.loads(events.with_name("about.json").read_text())
        profiles.append(LoaderProfile(**about, folder=events.parent, waits=read_waits(events, about["length"])))
    return profiles


def analyze(profiles: list[LoaderProfile], status: Callable[[str], None]) -> None:
    """Judge each loader, and time hopbench's on its work."""

    @lru_cache(maxsize=1)
    def load_graph(path: Path) -> Graph:
        return Graph.from_parts(arrays_file.read(path))

    for profile in profiles:
        if (reason_file := profile.folder / "not-judged").exists():
            profile.reason = reason_file.read_text()
            continue
        if not (profile.folder / "settings.pickle").exists():
            profile.reason = "the script ended before its graph was saved"
            continue
        settings, graph_name = arrays_file.read(profile.folder / "settings.pickle")
        profile.settings = settings
        try:
            status(f"judging the batches of {profile.class_name}")
            graph = load_graph(profile.folder.parent / graph_name)
            _judge(profile, graph, settings)
        except HopbenchError as error:
            profile.reason = str(error)
            continue
        if settings.framework != "hopbench" and profile.waits.batches:
            status(f"timing hopbench's loader in place of {profile.class_name}")
            _compare(profile, graph, settings)


def _judge(profile: LoaderProfile, graph: Graph, settings: LoaderSettings) -> None:
    profile.sizes = {"nodes": graph.num_nodes, "edges": graph.num_edges}
    judge = LoaderJudge(graph, settings, is_sample=True)
    if settings.seeds is not None:
        profile.sizes["seeds"] = len(read_seeds(graph, settings.spec, settings.seeds, settings.seed_time))
    saved = {tuple(map(int, path.stem.split("-")[1:])): path for path in profile.folder.glob("batch-*.pickle")}
    for (epoch, number), path in sorted(saved.items()):
        batch, found = arrays_file.read(path)
        judge.add(epoch, number, batch)
        judge.add_violations(epoch, number, found)
    for epoch in sorted({epoch for epoch, _ in saved}):
        judge.end_epoch(epoch, is_whole=False)
    for probe in read_probes(profile.folder):
        judge.add_probe(*probe)

    violations = judge.violations()
    if not saved:
        profile.reason = "it delivered no batch"
    elif settings.has_transform and any(violation.rule not in _STATISTICAL_RULES for violation in violations):
        profile.reason = f"its transform seems to change what was sampled ({violations[0].message})"
    else:
        profile.verdict = "wrong" if violations else "ok"
        profile.batches_judged = judge.num_batches
        profile.violations = list({violation.rule: violation for violation in reversed(violations)}.values())[::-1]
        profile.notes = [*settings.notes, *judge.untested()]


def _compare(profile: LoaderProfile, graph: Graph, settings: LoaderSettings) -> None:
    if settings.seeds is None:
        profile.notes.append(f"hopbench's loader was not timed, since {_UNEXPRESSED_LINKS}")
        return
    try:
        profile.replacement = time_replacement(graph, settings, profile.waits, profile.threads)
    except HopbenchError as error:
        profile.notes.append(f"hopbench's loader was not timed: {error}")
        return
    profile.change = find_change(profile.places, profile.class_name, settings)
