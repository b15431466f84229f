"""A graph from a folder of GraphBolt's `OnDiskDataset`, which a metadata.yaml describes."""

from pathlib import Path
from typing import Any

from hopbench.errors import InputError, listing, quote
from hopbench.graphs.arrays import Array, as_ids, check_range
from hopbench.graphs.attributes import as_rows
from hopbench.graphs.parts import Parts
from hopbench.graphs.readers.draft import Draft, Source
from hopbench.graphs.readers.grid import read_whole_grid, require_rows
from hopbench.graphs.readers.meter import require_room
from hopbench.graphs.readers.npy import never_unpickled, read_npy
from hopbench.graphs.readers.options import ReadOptions
from hopbench.graphs.schema import EDGE, NODE
from hopbench.sections import Section, read_settings

_METADATA = "metadata.yaml"
_NAMES = {"feat": "x"}


def find(path: Path, options: ReadOptions) -> Source | None:
    if not (path := path if path.name == _METADATA else path / _METADATA).is_file():
        return None
    import yaml

    options.allow_general_and(("weight", "time"), f"{path.parent} is an OnDiskDataset")
    text = read_settings(path)
    try:
        values = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{path} is not plain YAML: {' '.join(str(error).split())[:300]}") from None
    top = Section(values, path)
    if "graph_topology" in top.values:
        raise top.error(
            "this graph is preprocessed, and so a pickle, which hopbench never opens: name the folder above"
        )
    graph = Section(top.need("graph", dict), path, "graph")
    features = [*top.sections("feature_data"), *graph.sections("feature_data")]
    inputs = [path, *(own.file(own.need("path", str)) for own in (*graph.sections("edges"), *features))]
    return Source(inputs, lambda: _read(graph, features, options))


def _read(graph: Section, features: list[Section], options: ReadOptions) -> Draft:
    node_sets, edge_sets = graph.sections("nodes"), graph.sections("edges")
    if not (node_sets and edge_sets):
        raise graph.error("`nodes` or `edges` is missing: add it")
    typed = any(own.get("type", str) for own in (*node_sets, *edge_sets))
    sizes = {own.need("type", str) if typed else NODE: own.need("num", int) for own in node_sets}
    if min(sizes.values()) < 0:
        raise graph.error("a node type's `num` is below 0: mend it")
    require_room(graph.path, sum(sizes.values()), 0)
    ends = {}
    for section in edge_sets:
        kind = _edge_type(section) if typed else EDGE
        if len(kind) != 3 or not {kind[0], kind[2]} <= sizes.keys():
            raise section.error(f"`type` must be source:relation:destination, with ends among {listing(sizes)}")
        ends[kind] = _edges(section, sizes[kind[0]], sizes[kind[2]])
    if (len(sizes), len(ends)) != (len(node_sets), len(edge_sets)):
        raise graph.error("a type is listed twice: give each entry a `type` of its own")
    counts = {"node": sizes, "edge": {kind: len(src) for kind, (src, _) in ends.items()}}
    stores: dict[str, Any] = {domain: {key: {} for key in own} for domain, own in counts.items()}
    unused = []
    for section in features:
        domain, name = section.need("domain", str), section.need("name", str)
        if domain not in counts:
            unused.append(name)
            continue
        key = (
            next(iter(counts[domain]))
            if not typed
            else section.need("type", str)
            if domain == "node"
            else _edge_type(section)
        )
        if key not in counts[domain]:
            raise section.error(f"the graph has no {domain} type {quote(section.values['type'])}: mend its `type`")
        rows = as_rows(_array(section), str(path := section.file(section.values["path"])))
        require_rows(path, len(rows), counts[domain][key], domain)
        stores[domain][key][_NAMES.get(name, name) if domain == "node" else name] = rows
    notes = ["an OnDiskDataset, whose tasks are not used", *[f"not used: {listing(unused)}"] * bool(unused)]
    return Draft.of_named(Parts(typed, ends, sizes, {}), stores["node"], stores["edge"], options, notes)


def _edge_type(section: Section) -> Any:
    return tuple(section.need("type", str).split(":"))


def _array(section: Section) -> Array:
    path = section.file(section.values["path"])
    if (form := section.need("format", str)) == "torch":
        raise never_unpickled(f"{path}, in torch's format,")
    if form != "numpy":
        raise section.error(f"unknown format {quote(form)}: use numpy, or for edges csv")
    return read_npy(path)


def _edges(section: Section, sources: int, destinations: int) -> tuple[Array, Array]:
    path = section.file(section.values["path"])
    if section.need("format", str) == "csv":
        src, dst = read_whole_grid(path, [sources - 1, destinations - 1], "node")[0].T
        return src, dst
    if (pairs := _array(section)).ndim != 2 or len(pairs) != 2:
        raise InputError(f"{path} has shape {quote(pairs.shape)}: save edges with shape (2, edges)")
    require_room(path, max(sources, destinations), pairs.shape[1])
    for ids, count in zip(pairs, (sources, destinations), strict=True):
        check_range(as_ids(ids, str(path)), count, f"in {path}, node", "its type")
    return pairs[0], pairs[1]
