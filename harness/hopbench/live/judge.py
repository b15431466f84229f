"""`LoaderJudge` applies the oracle and the statistical tests to a loader's batches, or to a sample of them."""

from dataclasses import replace
from typing import Any

import numpy as np

from hopbench.live.base import LoaderSettings
from hopbench.live.fixes import fix_for
from hopbench.oracle.audits import audit_of
from hopbench.oracle.batch_arrays import MalformedError
from hopbench.oracle.conversion.completion import complete
from hopbench.oracle.conversion.framework_batch import FrameworkBatch
from hopbench.oracle.epoch import EpochCheck
from hopbench.oracle.violation import Violation
from hopsampler.graph.graph import Graph
from hopsampler.sampling.seeds import read_seeds
from hopsampler.sampling.spec import Spec


class LoaderJudge:
    """`is_sample` means that it sees only some batches, from a script that may set its random seed at any time."""

    def __init__(self, graph: Graph, settings: LoaderSettings, is_sample: bool = False) -> None:
        self._graph, self._settings = graph, settings
        self._sees_every_batch = not is_sample
        # An evaluation may be given the same random seed in each epoch on purpose.
        self._compares_epochs = settings.shuffle or not is_sample
        seeds = settings.seeds
        if seeds is None:
            seeds = {} if graph.typed else []
        self._seeds = read_seeds(graph, settings.spec, seeds, settings.seed_time)
        self._spec = settings.spec.timed(self._seeds.time is not None)
        self._checks_seeds = settings.seeds_once and settings.seeds is not None
        self._audit = audit_of(graph, self._spec, self._seeds)
        self._probe_spec = replace(self._spec, negatives=None)
        self._probe_audit = audit_of(graph, self._probe_spec, self._seeds)
        self._epochs: dict[int, EpochCheck] = {}
        self._found: list[Violation] = []
        self.num_batches = self.num_probes = self.num_edges = 0

    @property
    def has_invalid_batch(self) -> bool:
        return bool(self._found)

    def add(self, epoch: int, number: int, batch: Any) -> None:
        """`batch` is what `LiveLoader.read` gave, or a `Violation` that was found in its place."""
        settings = self._settings
        if epoch not in self._epochs:
            batch_size = settings.batch_size if self._checks_seeds and self._sees_every_batch else None
            self._epochs[epoch] = EpochCheck(
                self._graph, self._spec, self._seeds, batch_size, not settings.keeps_order, settings.drop_last
            )
        self.num_batches += 1
        batch = self._completed(self._spec, batch)
        found = self._epochs[epoch].add(batch, name=f"batch {number} of epoch {epoch}")
        self._report(found, has_repeated_seeds=bool(found) and _repeats_a_seed(batch))
        if not found and (self._compares_epochs or epoch == min(self._epochs)):
            self.num_edges += sum(map(len, batch.row.values() if self._graph.typed else [batch.row]))
            self._audit.add(batch, f"batch {number} of epoch {epoch}")

    def add_violations(self, epoch: int, number: int, found: list[Violation]) -> None:
        self._report([replace(each, message=f"batch {number} of epoch {epoch}: {each.message}") for each in found])

    def add_probe(self, epoch: int, worker: int, batch: Any) -> None:
        if self._compares_epochs or epoch == 0:
            self.num_probes += 1
            name = f"worker {worker} of epoch {epoch}"
            self._probe_audit.add(self._completed(self._probe_spec, batch), name, tally=False)

    def end_epoch(self, epoch: int, is_whole: bool) -> None:
        if not self._checks_seeds or epoch not in self._epochs:
            return
        if is_whole and self._sees_every_batch and self._settings.has_all_seeds:
            self._report(self._epochs[epoch].finish())
        else:
            self._report(self._epochs[epoch].finish_sample(has_gaps=not self._sees_every_batch))

    def violations(self) -> list[Violation]:
        """The statistical tests count only if every batch was valid."""
        if self._found:
            return self._found
        found = [*self._probe_audit.violations(), *self._audit.violations()]
        return [replace(violation, fix=fix_for(violation.rule, self._settings)) for violation in found]

    def untested(self) -> list[str]:
        """What an empty list of violations does not vouch for."""
        settings, gaps = self._settings, []
        if not self._spec.by_hop:
            gaps.append(f"bias and random streams were not tested, since {self._spec.subgraph} batches hide the draws")
        elif settings.workers > 1 and settings.framework != "hopbench" and self.num_probes < 2:
            gaps.append("the workers' random streams were not compared, since the workers could not be probed")
        if settings.seeds is None:
            gaps.append("its seed links and negatives were not checked, and only the neighbors of their endpoints were")
        if settings.has_transform:
            gaps.append("features were not compared, since a transform may change them")
        return gaps

    def _completed(self, spec: Spec, batch: Any) -> Any:
        try:
            return complete(self._graph, spec, batch) if isinstance(batch, FrameworkBatch) else batch
        except MalformedError as error:
            return error.violation

    def _report(self, found: list[Violation], has_repeated_seeds: bool = False) -> None:
        self._found += [replace(each, fix=fix_for(each.rule, self._settings, has_repeated_seeds)) for each in found]


def _repeats_a_seed(batch: Any) -> bool:
    counts = getattr(batch, "seed_counts", {}) if getattr(batch, "batch", None) is None else {}
    for node_type, count in counts.items():
        seeds = (batch.node[node_type] if isinstance(batch.node, dict) else batch.node)[:count]
        if len(np.unique(seeds)) < len(seeds):
            return True
    return False
