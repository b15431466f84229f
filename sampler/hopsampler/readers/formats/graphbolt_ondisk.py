"""Reads the folder of a GraphBolt `OnDiskDataset`, which a metadata.yaml file describes."""

from pathlib import Path
from typing import Any

from hopsampler.errors import InputError, listing, quote
from hopsampler.graph.arrays import Array, as_ids, check_range
from hopsampler.graph.attributes import as_rows
from hopsampler.graph.raw_graph import RawGraph
from hopsampler.graph.schema import EDGE, NODE
from hopsampler.readers.config_file import Section, read_yaml
from hopsampler.readers.draft import Draft, Source
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.progress import require_graph_memory
from hopsampler.readers.tables.npy import pickle_error, read_npy
from hopsampler.readers.tables.number_grid import read_integer_grid, require_row_count

METADATA = "metadata.yaml"


def find(path: Path, options: ReadOptions) -> Source | None:
    if path.name != METADATA:
        path = path / METADATA
    if not path.is_file():
        return None
    options.allow_general_and(("weight", "time"), f"{path.parent} is an OnDiskDataset")
    metadata = read_yaml(path)
    if "graph_topology" in metadata.values:
        raise metadata.error(
            "this graph is preprocessed, so it is a pickle, which hopbench never opens: give the parent folder"
        )
    graph = Section(metadata.need("graph", dict), path, "graph")
    features = [*metadata.sections("feature_data"), *graph.sections("feature_data")]
    data_files = [_data_file(section) for section in (*graph.sections("edges"), *features)]
    return Source([path, *data_files], lambda: _read(graph, features, options))


def _read(graph: Section, features: list[Section], options: ReadOptions) -> Draft:
    structure = _read_structure(graph)
    # Both are indexed by domain, and then by node type or edge type.
    row_counts = {
        "node": structure.num_nodes,
        "edge": {edge_type: len(src) for edge_type, (src, _) in structure.edges.items()},
    }
    attributes: dict[str, Any] = {domain: {key: {} for key in counts} for domain, counts in row_counts.items()}
    ignored = []
    for section in features:
        domain = section.need("domain", str)
        name = section.need("name", str)
        if domain not in row_counts:
            ignored.append(name)
            continue
        type_key = _type_of(section, domain, structure.typed)
        if type_key not in row_counts[domain]:
            raise section.error(f"the graph has no {domain} type {quote(section.values['type'])}: fix its `type`")
        path = _data_file(section)
        rows = as_rows(read_array(section), str(path))
        require_row_count(path, len(rows), row_counts[domain][type_key], domain)
        if domain == "node" and name == "feat":
            name = "x"
        attributes[domain][type_key][name] = rows

    notes = ["a GraphBolt OnDiskDataset (--seeds reads its tasks' splits)"]
    if ignored:
        notes.append(f"ignored {listing(ignored)}")
    return Draft.from_attributes(structure, attributes["node"], attributes["edge"], options, notes)


def _read_structure(graph: Section) -> RawGraph:
    node_sections = graph.sections("nodes")
    edge_sections = graph.sections("edges")
    if not (node_sections and edge_sections):
        raise graph.error("`nodes` or `edges` is missing: add it")
    is_heterogeneous = any(section.get("type", str) for section in (*node_sections, *edge_sections))

    num_nodes = {_type_of(section, "node", is_heterogeneous): section.need("num", int) for section in node_sections}
    if min(num_nodes.values()) < 0:
        raise graph.error("a node type's `num` is negative: fix it")
    require_graph_memory(graph.path, sum(num_nodes.values()), num_edges=0)

    edges = {}
    for section in edge_sections:
        edge_type = _type_of(section, "edge", is_heterogeneous)
        if len(edge_type) != 3 or not {edge_type[0], edge_type[2]} <= num_nodes.keys():
            raise section.error(
                f"`type` must be source:relation:destination, with node types from {listing(num_nodes)}"
            )
        edges[edge_type] = _read_edges(section, num_nodes[edge_type[0]], num_nodes[edge_type[2]])
    if len(num_nodes) != len(node_sections) or len(edges) != len(edge_sections):
        raise graph.error("a type is listed twice: give every entry a different `type`")
    return RawGraph(is_heterogeneous, edges, num_nodes, {})


def _type_of(section: Section, domain: str, is_heterogeneous: bool) -> Any:
    """Return the node type or the edge type that a section is about."""
    if not is_heterogeneous:
        return NODE if domain == "node" else EDGE
    name = section.need("type", str)
    return name if domain == "node" else tuple(name.split(":"))


def _data_file(section: Section) -> Path:
    return section.file(section.need("path", str))


def read_array(section: Section) -> Array:
    path = _data_file(section)
    file_format = section.need("format", str)
    if file_format == "torch":
        raise pickle_error(f"{path}, in torch's format,")
    if file_format != "numpy":
        raise section.error(f"unknown format {quote(file_format)}: use numpy, or csv for edges")
    return read_npy(path)


def _read_edges(section: Section, num_src_nodes: int, num_dst_nodes: int) -> tuple[Array, Array]:
    path = _data_file(section)
    if section.need("format", str) == "csv":
        pairs, _ = read_integer_grid(path, [num_src_nodes - 1, num_dst_nodes - 1], "node")
        return pairs[:, 0], pairs[:, 1]
    edge_index = read_array(section)
    if edge_index.ndim != 2 or len(edge_index) != 2:
        raise InputError(f"{path} has shape {quote(edge_index.shape)}: save edges with shape (2, num_edges)")
    require_graph_memory(path, max(num_src_nodes, num_dst_nodes), edge_index.shape[1])
    for ids, num_nodes in zip(edge_index, (num_src_nodes, num_dst_nodes), strict=True):
        check_range(as_ids(ids, str(path)), num_nodes, f"in {path}, node", "its type")
    return edge_index[0], edge_index[1]
