"""Writes and reads the state from which a loader resumes. docs/reference/formats.md describes it."""

from collections.abc import Mapping
from typing import Any

from hopkernels import random_stream
from hopsampler.errors import InputError, quote, whole_number
from hopsampler.loading.progress import Position
from hopsampler.loading.schedule import Schedule
from hopsampler.sampling.base import check_key
from hopsampler.sampling.protocol import Sampler

STATE_FORMAT = 1
MAX_EPOCH = 2**63 - 1
# A state's digest of the graph covers only this many edges, so that saving it never reads a large graph from disk.
_STATE_DIGEST_EDGES = 4096


def sampler_settings(sampler: Sampler) -> dict[str, Any]:
    """What determines a batch, apart from its seeds and its key."""
    spec, graph = sampler.spec, sampler.graph
    return {
        "stream": random_stream.VERSION,
        "graph_size": [graph.num_nodes, graph.num_edges],
        "graph": graph.digest(_STATE_DIGEST_EDGES),
        "fanouts": [list(per_hop) for per_hop in spec.fanouts_by_type(graph.schema).values()],
        "replace": spec.replace,
        "frontier": spec.frontier,
        "options": spec.options() or None,
    }


def schedule_settings(schedule: Schedule) -> dict[str, Any]:
    """What determines the seeds of each batch, apart from the random seed and the epoch."""
    return {
        "seeds": schedule.digest,
        "batch_size": schedule.batch_size,
        "shuffle": schedule.shuffle,
        "drop_last": schedule.drop_last,
        "ranks": schedule.group.size if schedule.group.size > 1 else None,
    }


def write_state(seed: int, position: Position, settings: Mapping[str, Any]) -> dict[str, Any]:
    state = {"format": STATE_FORMAT, "seed": seed, "epoch": position.epoch, "batch": position.batch, **settings}
    if position.next_epoch != position.epoch + 1:
        state["next_epoch"] = position.next_epoch
    return state


def read_state(state: Mapping[str, Any], settings: Mapping[str, Any], num_batches: int) -> tuple[int, Position]:
    """Return the state's seed and position. Raises unless it was saved with these settings."""
    if not isinstance(state, Mapping) or "format" not in state:
        raise InputError(f"expected what Loader.state_dict() returned, not {quote(state)}")
    if state["format"] != STATE_FORMAT:
        raise InputError(f"the state has format {quote(state['format'])}, not {STATE_FORMAT}: upgrade hopbench")
    for name, value in settings.items():
        if state.get(name) != value:
            raise InputError(
                f"the state was saved with {name} {quote(state.get(name))} and this loader has {quote(value)}, "
                "so its batches would differ: match the setting, or start a new epoch with set_epoch"
            )
    epoch = whole_number("the state's epoch", state.get("epoch"), 0, MAX_EPOCH)
    batch = whole_number("the state's batch", state.get("batch"), 0, num_batches)
    next_epoch = whole_number("the state's next_epoch", state.get("next_epoch", epoch + 1), 0, MAX_EPOCH + 1)
    return check_key("the state's seed", state.get("seed")), Position(epoch, batch, next_epoch)
