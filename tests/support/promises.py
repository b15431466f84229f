"""What a release promises, described through the public API alone, so that this runs on any release.

`python tests/support/promises.py FOLDER` writes the fixtures of the hopbench that is on the path. Run it once for each
release that adds to the public API or to a stored format, into `tests/promises/releases/COMMIT`. Never edit a fixture.
"""

import dataclasses
import hashlib
import inspect
import json
import os
import pickle
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
import typer

import hopbench as hb

# Stands for the fixtures' folder in a pickle that names a file.
FOLDER_MARK = b"$FIXTURES"
BUYS, BOUGHT = ("user", "buys", "item"), ("item", "rev_buys", "user")
SAMPLER_OPTIONS = [
    {},
    {"replace": True},
    {"frontier": "all"},
    {"weighted": True},
    {"weighted": True, "replace": True},
    {"disjoint": True},
    {"temporal": "uniform"},
    {"temporal": "last", "strict_time": True},
    {"temporal": "uniform", "window": 200},
    *({"subgraph": name} for name in ("induced", "bidirectional", "tree")),
]
LINK_OPTIONS = [
    {"negatives": 2, "exclude": "self"},
    {"negatives": hb.Negatives(1.5, "binary"), "exclude": "reverse"},
    {"negatives": hb.Negatives(1, "binary", strict=True)},
    {"negatives": hb.Negatives(2, "triplet", strict=True)},
]
LABOR_OPTIONS = [{}, {"exact": True}, {"frontier": "all"}]
WALK_OPTIONS = [{}, {"weighted": True}, {"p": 0.5, "q": 2}, {"weighted": True, "p": 4, "q": 0.25}]
SHOP_FILES = {
    "users.csv": "user_id,age,label\nann,30,1\nbob,41,0\ncy,25,1\n",
    "purchases.csv": "user_id,item_id,price,day\nann,7,2.5,1\nbob,9,1.0,2\nann,9,4.0,3\n",
    "shop.toml": """format = 1

[nodes.user]
file = "users.csv"
id = "user_id"
features = ["age"]
attrs = ["label"]

[[edges]]
file = "purchases.csv"
src = "user_id"
dst = "item_id"
weight = "price"
time = "day"
src-type = "user"
dst-type = "item"
name = "buys"
undirected = true

[run]
backend = "native"
workers = [0]
level = "loader"
fanouts = [2]
batch-size = 2
batches = 2
rounds = 2
seconds = 0.001
""",
}


def plain(value):
    """Nested lists, dicts, tensors and dataclasses as JSON values."""
    if isinstance(value, hb.Graph):
        by_node = {
            name: [value.features(name), value.node_attrs(name), value.original_ids(name)] for name in value.node_types
        }
        by_edge = {
            kind: [value.edges(kind), value.weights(kind), value.times(kind), value.edge_attrs(kind)]
            for kind in value.edge_types
        }
        return plain([type(value).__name__, value.num_nodes, by_node, by_edge])
    if dataclasses.is_dataclass(value):
        return plain({name: item for name, item in vars(value).items() if item is not None})
    if isinstance(value, BaseException):
        return [type(value).__name__, str(value)]
    if isinstance(value, dict):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def digest(value):
    return hashlib.sha256(json.dumps(plain(value), sort_keys=True).encode()).hexdigest()[:16]


# Names and arguments


def _parameters(function):
    def default(parameter):
        return (
            None
            if parameter.default is parameter.empty
            else re.sub(r"<function.*>", "a function", repr(parameter.default))
        )

    return [[name, own.kind.name, default(own)] for name, own in inspect.signature(function).parameters.items()]


def _members(cls):
    """Each public member's parameters, or None for a member that is not called."""
    inherited = set(dir(Exception if issubclass(cls, Exception) else object)) - {"__init__"}
    names = {*dir(cls), *getattr(cls, "__dataclass_fields__", ())} - inherited
    special = ("__init__", "__call__", "__iter__", "__len__", "__getitem__", "__enter__", "__exit__")
    return {
        name: _parameters(member) if inspect.isfunction(member) or inspect.ismethod(member) else None
        for name in sorted(names)
        if name in special or not name.startswith("_")
        for member in [getattr(cls, name, None)]
    }


def public_names():
    found = {}
    for package in map(import_module, ("hopbench", "hopbench.pyg", "hopbench.pyg.sampler", "hopbench.asv")):
        for name in package.__all__:
            value = getattr(package, name)
            if not callable(value):
                found[f"{package.__name__}.{name}"] = {"module": package.__name__, "bases": [], "members": {}}
                continue
            members = _members(value) if inspect.isclass(value) else {"": _parameters(value)}
            bases = [
                base.__name__
                for base in getattr(value, "__mro__", ())
                if base.__name__ in (*hb.__all__, *dir(import_module("builtins")))
            ]
            found[f"{package.__name__}.{name}"] = {"module": value.__module__, "bases": bases, "members": members}
    return found


def _own_names():
    """`public_names` without what PyG and torch define, which changes with their versions."""

    def is_ours(value):
        return value.__module__.startswith("hop")

    found = {}
    for full_name, described in public_names().items():
        package, _, name = full_name.rpartition(".")
        value = getattr(import_module(package), name)
        if not described["module"].startswith("hop"):
            continue
        if inspect.isclass(value):
            foreign = {member for base in value.__mro__ if not is_ours(base) for member in vars(base)}
            own = {member for base in value.__mro__ if is_ours(base) for member in vars(base)}
            members = described["members"]
            described["members"] = {member: members[member] for member in members if member not in foreign - own}
        found[full_name] = described
    return found


def commands():
    """For each command, how each of its flags and arguments is given."""
    from hopbench.cli.main import app

    def walk(words, command):
        flags = {
            spelling: {
                "is_flag": bool(getattr(own, "is_flag", False)),
                "repeats": own.multiple or own.nargs == -1,
                "required": own.required,
            }
            for number, own in enumerate(command.params)
            for spelling in (
                (*own.opts, *own.secondary_opts) if own.opts[0].startswith("-") else [f"argument {number}"]
            )
        }
        yield words, flags
        for name, subcommand in getattr(command, "commands", {}).items():
            yield from walk(f"{words} {name}", subcommand)

    return dict(walk("hopbench", typer.main.get_command(app)))


def tracking_greeting():
    """It names every check, hazard, workload, level, start method and built-in graph. Peers and GPUs may be absent."""
    done = subprocess.run(
        [sys.executable, "-m", "hopbench.tracking"], input="", capture_output=True, text=True, check=True
    )
    greeting = json.loads(done.stdout)
    optional = re.compile(r"backend=(?!native)|placement=(?!cpu$)|timing@")
    names = [
        re.sub(r"^((check|hazard)=.*)@\d+$", r"\1", name)
        for name in greeting["capabilities"]
        if not optional.match(name)
    ]
    return {"protocol": greeting["protocol"], "capabilities": names}


def make_targets(root):
    return re.findall(r"^([a-z][\w-]*):", (root / "Makefile").read_text(), re.MULTILINE)


# The draws


def homogeneous_graph(num_nodes=60, num_edges=900):
    random = np.random.RandomState(1)
    src, dst = random.randint(num_nodes, size=num_edges), random.randint(num_nodes**2, size=num_edges) ** 0.5
    features = np.arange(2 * num_nodes, dtype=np.float32).reshape(-1, 2)
    weight, time = random.randint(4, size=num_edges) / 2, random.randint(1000, size=num_edges)
    return hb.Graph.from_edges(src, dst.astype(int), num_nodes, features=features, weight=weight, time=time)


def heterogeneous_graph():
    random = np.random.RandomState(2)
    users, items = random.randint(30, size=200), random.randint(12, size=200)
    weight, time = random.randint(1, 4, size=200) / 2, random.randint(1000, size=200)
    return hb.Graph.from_typed_edges(
        {BUYS: (users, items), BOUGHT: (items, users)},
        {"user": 30, "item": 12},
        features={"user": np.arange(60, dtype=np.float16).reshape(30, 2)},
        weight={BUYS: weight, BOUGHT: weight},
        time={BUYS: time, BOUGHT: time},
    ).with_attributes(node_attrs={"item": {"label": np.arange(12)}})


def collection():
    rings = [{"src": np.arange(size), "dst": (np.arange(size) + 1) % size} for size in (3, 5, 2, 4)]
    return hb.GraphCollection.from_graphs(rings, {"y": [0, 1, 1, 0]})


def shuffled_loader():
    return hb.Loader(hb.NeighborSampler(homogeneous_graph(), [3, 2]), range(20), batch_size=4, shuffle=True, seed=5)


def draws():
    """A digest of the batches of every option, on both kinds of graph."""
    from torch_geometric.data import Data

    from hopbench.pyg import LinkNeighborLoader, NeighborLoader

    found = {}
    for name, graph, seeds, kind in [
        ("homogeneous", homogeneous_graph(), [59, 3, 40, 3], None),
        ("heterogeneous", heterogeneous_graph(), {"user": [4, 9, 1, 20]}, BUYS),
    ]:
        links = hb.Links(*(ends[:4] for ends in graph.edges(kind)), edge_type=kind)
        for options, given in [*((each, seeds) for each in SAMPLER_OPTIONS), *((each, links) for each in LINK_OPTIONS)]:
            sampler, seed_time = hb.NeighborSampler(graph, [4, 3], **options), 700 if "temporal" in options else None
            found[f"{name} {options}"] = digest([sampler.sample(given, key, seed_time) for key in (0, 1, 2**64 - 1)])
        for options in LABOR_OPTIONS:
            sampler = hb.LaborSampler(graph, [4, 3], **options)
            found[f"{name} LABOR {options}"] = digest([sampler.sample(given, 1) for given in (seeds, links)])
    for options in WALK_OPTIONS:
        found[f"walks {options}"] = digest(hb.RandomWalkSampler(homogeneous_graph(), 6, **options).sample(range(60), 1))
    metapath_sampler = hb.RandomWalkSampler(heterogeneous_graph(), 6, metapath=[BUYS, BOUGHT])
    found["walks along a metapath"] = digest(metapath_sampler.sample(range(30), 1))
    large = hb.NeighborSampler(homogeneous_graph(30_000, 600_000), [15, 10, 40], features=False)
    found["large batches"] = digest([large.sample(np.arange(size) * 7, size) for size in (2, 2, 64, 64, 64)])
    loader = shuffled_loader()
    found["two shuffled epochs"] = digest([list(loader), list(loader)])
    found["small graphs"] = digest(list(hb.Loader(collection(), batch_size=3, shuffle=True)))
    found["built-in graph"] = digest(hb.load_graph("tiny"))
    data = Data(edge_index=torch.from_numpy(np.stack(homogeneous_graph().edges()).astype(np.int64)), num_nodes=60)
    for loader in (
        NeighborLoader(data, [3, 2], batch_size=16, shuffle=True),
        LinkNeighborLoader(data, [3], neg_sampling_ratio=1.0, batch_size=300, shuffle=True),
    ):
        torch.manual_seed(0)
        found[repr(loader)] = digest([batch.to_dict() for batch in loader])
    return found


# Stored data


def picklable_values():
    return {
        "batch": hb.NeighborSampler(homogeneous_graph(), [2]).sample([1, 2], key=3),
        "heterogeneous batch": hb.NeighborSampler(heterogeneous_graph(), [2], negatives=1).sample(
            hb.Links([0], [1], edge_type=BUYS)
        ),
        "spec": hb.Spec([3, 2], weighted=True, negatives=hb.Negatives(2, "binary")),
        "LABOR spec": hb.LaborSampler(homogeneous_graph(), [2], exact=True).spec,
        "walk spec": hb.RandomWalkSampler(homogeneous_graph(), 3, p=2).spec,
        "walks": hb.RandomWalkSampler(homogeneous_graph(), 3).sample([1, 2], key=3),
        "links": hb.Links([0], [1], label=[1.0]),
        "setup": hb.Setup(workers=2, start_method="spawn"),
        "violation": hb.check_batch(
            homogeneous_graph(), hb.Spec([2]), [0], hb.NeighborSampler(homogeneous_graph(), [3]).sample([59])
        )[0],
        "errors": [getattr(hb, name)("a cause") for name in hb.__all__ if name.endswith(("Error", "Warning"))],
    }


def _write_stored_data(folder):
    """Returns what opening each file must give."""
    graphs = {"heterogeneous.hopgraph": heterogeneous_graph(), "collection.hopgraph": collection()}
    for name, graph in graphs.items():
        graph.save(folder / name)
    for name, text in SHOP_FILES.items():
        (folder / name).write_text(text)
    graphs["shop.toml"] = hb.load_graph(folder / "shop.toml")
    for parts in (1, 2):
        hb.partition_graph(heterogeneous_graph(), parts, folder / f"parts-{parts}")

    values = picklable_values() | {"stored graph": hb.load_graph(folder / "heterogeneous.hopgraph")}
    (folder / "values.pickle").write_bytes(pickle.dumps(values, protocol=0).replace(os.fsencode(folder), FOLDER_MARK))

    loader = shuffled_loader()
    list(loader)
    next(iter(loader))
    (folder / "loader-state.json").write_text(json.dumps(state := loader.state_dict(), indent=1))
    loader.load_state_dict(state)
    return {
        "graphs": {name: digest(graph) for name, graph in graphs.items()},
        "pickles": {name: digest(value) for name, value in values.items()},
        "rest of the epoch": digest(list(loader)),
    }


def _write_records(folder, root):
    """A run that can be resumed, and from the release's own results a cell of each shape, and one commit's history."""
    run = ["run", "--graph=tiny", "--backend=native", "--workers=0", "--batches=2", "--rounds=2", "--seconds=0.0001"]
    subprocess.run([sys.executable, "-m", "hopbench", *run, f"--out={folder / 'run.json'}"], check=True)

    def shape(cell):
        return frozenset((name, type(value)) for name, value in cell.items())

    records = [json.loads(path.read_text()) for path in sorted((root / "results" / "records").glob("*.json"))]
    cells = sorted((cell for record in records for cell in record["cells"]), key=lambda cell: -len(json.dumps(cell)))
    smallest = list({shape(cell): cell for cell in cells}.values())
    head = {name: records[0][name] for name in ("format", "machine", "started", "complete")}
    (folder / "every-kind-of-cell.json").write_text(json.dumps(head | {"cells": smallest}))

    result = min((root / "results" / "asv").glob("*/*-hopbench-*.json"), key=lambda path: path.stat().st_size)
    history = folder / "asv" / result.parent.name
    history.mkdir(parents=True)
    for path in (result, result.with_name("machine.json")):
        shutil.copy(path, history)
    series = {*json.loads(result.read_text())["results"], "version"}
    described = json.loads((root / "results" / "asv" / "benchmarks.json").read_text())
    (folder / "asv" / "benchmarks.json").write_text(
        json.dumps({name: described[name] for name in sorted(series & set(described))})
    )
    return {"frame columns": list(hb.load_records(folder / "run.json", per="batch").columns)}


def write_fixtures(folder):
    root = Path(hb.__file__).parents[2]
    folder.mkdir(parents=True)
    promises = {
        "names": _own_names(),
        "commands": commands(),
        "tracking": tracking_greeting(),
        "make targets": make_targets(root),
        "draws": draws(),
        **_write_stored_data(folder),
        **_write_records(folder, root),
    }
    text = json.dumps(promises, indent=1)
    compact = re.sub(r"\n {5,}", " ", text)  # one member or flag per line
    (folder / "promises.json").write_text(re.sub(r"\n {4}\]", " ]", compact) + "\n")


if __name__ == "__main__":
    write_fixtures(Path(sys.argv[1]).resolve())
