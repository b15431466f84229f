"""Structure: the oracle validates batches from ordinary graphs and from corner cases."""

from dataclasses import replace

from hopbench.conformance.case import Case, homogeneous, parse_edges, random_case
from hopbench.conformance.context import CheckContext
from hopbench.conformance.oracle_cases import random_cases, validate_batches, validate_epochs

_STAR = "1>0 2>0 3>0"
_BUYS = ("user", "buys", "item")
_RESEMBLES = ("item", "resembles", "item")


def ordinary(context: CheckContext) -> None:
    """Random graphs with one to three hops. Fanout 9 on ten in-edges gives nine different edges."""
    ten_edges = " ".join(f"{leaf}>0" for leaf in range(1, 11))
    validate_batches(context, [homogeneous(_STAR, [0], [2]), homogeneous(ten_edges, [0], [9]), *random_cases(16)])


def replacement(context: CheckContext) -> None:
    """With replacement, a node gets exactly the fanout, even if it has fewer in-edges."""
    validate_batches(context, [homogeneous("1>0", [0], [3], replace=True), *random_cases(8, replace=True)])


def all_neighbors(context: CheckContext) -> None:
    """Fanout -1 takes each in-edge once, with or without replacement."""
    validate_batches(context, [homogeneous(_STAR, [0], [-1], replace=True), *random_cases(6, fanouts=[-1, -1])])


def zero_fanout(context: CheckContext) -> None:
    """Fanout 0 takes nothing, at the first hop or at a later one."""
    validate_batches(context, [homogeneous("1>0 2>1", [0], fanouts) for fanouts in ([0], [1, 0], [0, 1])])


def parallel_edges(context: CheckContext) -> None:
    """Parallel edges and self-loops are kept, each with its own id, when the input is not sorted."""
    parallel = homogeneous("2>0 3>1 1>0 2>0", [0], [-1])
    self_loops = homogeneous("0>0 0>0", [0], [2, 2])
    validate_batches(context, [parallel, self_loops, *random_cases(8, simple=False)])


def empty_rows(context: CheckContext) -> None:
    """A seed with no in-edges gives a batch with only that seed."""
    cases = [
        homogeneous("0>1", seeds, [2, 2], num_nodes=3, replace=with_replacement)
        for seeds in ([2], [2, 1, 0])
        for with_replacement in (True, False)
    ]
    validate_batches(context, cases)


def no_seeds(context: CheckContext) -> None:
    """An empty list of seeds gives an empty batch, with a count for every hop."""
    validate_batches(context, [homogeneous(_STAR, [], [2, 2])])


def no_edges(context: CheckContext) -> None:
    """A graph with no edges gives a batch with only the seeds."""
    validate_batches(context, [homogeneous("", [1, 0], [2, 2], num_nodes=3)])


def repeated_seeds(context: CheckContext) -> None:
    """Each copy of a seed is listed and sampled."""
    validate_batches(context, [homogeneous(_STAR, [0, 0, 1], [-1]), homogeneous("1>0 2>1 0>2", [1, 0, 1], [1, 1])])


def heterogeneous(context: CheckContext) -> None:
    """Heterogeneous graphs, with the same fanouts for all edge types and with separate ones."""
    cases = [*random_cases(10, heterogeneous=True), *random_cases(2, heterogeneous=True, replace=True)]
    validate_batches(context, cases)


def empty_types(context: CheckContext) -> None:
    """An edge type with no edges, and a node type that the batch does not reach."""
    edges = {("a", "r", "a"): parse_edges("1>0"), ("b", "r", "a"): parse_edges(""), ("c", "r", "c"): parse_edges("0>0")}
    validate_batches(context, [Case(edges, num_nodes={"a": 2, "b": 1, "c": 1}, seeds={"a": [0]}, fanouts=[2, 2])])


def sink_types(context: CheckContext) -> None:
    """Seeds of a node type that is the source of no edge type, as in a graph without reverse edges."""
    case = Case({_BUYS: parse_edges("0>0")}, num_nodes={"item": 1, "user": 1}, seeds={"item": [0]}, fanouts=[1, 1])
    validate_batches(context, [case])


def source_types(context: CheckContext) -> None:
    """Nodes of a type that is the destination of no edge type are kept from hop to hop, on one thread and on two."""
    case = Case(
        edges={_BUYS: parse_edges("0>0"), _RESEMBLES: parse_edges("0>0")},
        num_nodes={"item": 1, "user": 1},
        seeds={"item": [0]},
        fanouts={_BUYS: [1, 0], _RESEMBLES: [1, 1]},
    )
    for threads in (1, 2):
        context.threads = threads
        validate_batches(context, [case])


def mixed_seeds(context: CheckContext) -> None:
    """Seeds of two node types in one batch."""
    case = random_case(3, num_nodes=6, num_edges=12, heterogeneous=True)
    validate_batches(context, [replace(case, seeds={"a": [1, 0], "b": [0]})])


def features(context: CheckContext) -> None:
    """The loader gathers the correct feature rows, for several dtypes and shapes."""
    cases = [
        random_case(5, num_nodes=12, num_edges=30, heterogeneous=is_heterogeneous, features=dtype_and_shape)
        for dtype_and_shape in (("float32", (3,)), ("float16", (1,)), ("int64", ()))
        for is_heterogeneous in (False, True)
    ]
    validate_epochs(context, cases, batch_size=2)


def epoch(context: CheckContext) -> None:
    """Each seed appears once per epoch, the last batch is partial, and batches stay valid while they are held."""
    ring = " ".join(f"{(node + 1) % 7}>{node}" for node in range(7))
    for workers in (0, 2) if context.start_methods else (0,):
        case = homogeneous(ring, [4, 2, 6, 0, 1], [1], features=("float32", (2,)))
        validate_epochs(context, [case], batch_size=2, workers=workers)


def seed_order(context: CheckContext) -> None:
    """Without shuffling, seeds come in the given order at any number of workers."""
    case = homogeneous("1>0", range(64), [1], num_nodes=64, summary="seeds 0 to 63")
    for workers in (0, 4):
        validate_epochs(context, [case], batch_size=4, workers=workers, in_order=True)


def threaded(context: CheckContext) -> None:
    """Random graphs on two threads, where a backend may use a different kernel."""
    validate_batches(context, [*random_cases(6), *random_cases(2, replace=True), *random_cases(2, heterogeneous=True)])


def int32_ids(context: CheckContext) -> None:
    """Edges and seeds with 32-bit ids, on one thread and on two. A backend may have separate kernels for each."""
    cases = [*random_cases(6, int32_ids=True), *random_cases(2, heterogeneous=True, int32_ids=True)]
    for threads in (1, 2):
        context.threads = threads
        validate_batches(context, cases)
