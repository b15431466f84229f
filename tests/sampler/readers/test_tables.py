"""Choosing columns and types, in text, Parquet and NumPy tables, and in a TOML file of several."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import hopbench as hb
from hopsampler.graph.summary import summarize
from hopsampler.readers import progress
from hopsampler.system import limits
from support.graphs import edges_by_id, load_written
from support.tables import card_transactions

PAYS = ("user", "to", "merchant")
CARDS = {"src": "user", "dst": "merchant_name", "src_type": "user", "dst_type": "merchant"}


@pytest.mark.parametrize("form", ["csv", "csv.gz", "parquet", "folder of parquet"])
def test_card_transactions_become_a_user_to_merchant_graph(tmp_path, form):
    table = card_transactions(3000)
    if form.startswith("folder"):
        for shard in (0, 1):
            table[1500 * shard : 1500 * (shard + 1)].to_parquet((path := tmp_path) / f"part-{shard}.parquet")
    else:
        (table.to_parquet if form == "parquet" else table.to_csv)(path := tmp_path / f"cards.{form}", index=False)
    graph = hb.load_graph(path, **CARDS, weight="amount", time="Year,Month,Day,Time", undirected=True)
    pairs, back = list(zip(table["User"], table["Merchant Name"], strict=True)), ("merchant", "rev_to", "user")
    assert edges_by_id(graph) == {PAYS: pairs, back: [pair[::-1] for pair in pairs]}
    assert graph.schema.num_nodes == {"merchant": 300, "user": 200}
    when = pd.to_datetime(table[["Year", "Month", "Day"]]) + pd.to_timedelta(table["Time"] + ":00")
    assert graph.times(back).tolist() == [date.timestamp() for date in when]
    assert graph.weights(PAYS).tolist() == [float(amount[1:]) for amount in table["Amount"]]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("1,2,3,4,5\n", {"src": 5, "dst": "2"}, [(5, 2)]),
        ("Report\nwho,whom\nann,bob\n", {"src": "WHOM", "dst": " who "}, [("bob", "ann")]),
        ("1:2\n", {"separator": ":"}, [(1, 2)]),
        ("1,2\n2,2\n", {"undirected": True}, [(1, 2), (2, 2), (2, 1)]),
        (
            "1,2,10\n2,3,9\n",
            {"relation": 3},
            {("entity", "10", "entity"): [(1, 2)], ("entity", "9", "entity"): [(2, 3)]},
        ),
        ("7,7,x\n", {"relation": 3, "src_type": "a", "dst_type": "b"}, {("a", "x", "b"): [(7, 7)]}),
    ],
)
def test_choosing(tmp_path, text, options, expected):
    assert edges_by_id(load_written(tmp_path, text, **options)) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"src": 1}, "--src and --dst go together"),
        ({"src_type": "user"}, "--src-type and --dst-type go together"),
        ({"src": 1, "dst": "a"}, "--src and --dst are both column 1"),
        ({"src": 1, "dst": 2, "weight": 2}, "--dst and --weight are both column 2"),
        ({"src": "a", "dst": "z"}, "--dst 'z' is not a column .*'a', 'b', 'c'"),
        ({"relation": 3, "layout": "triples"}, "chooses the columns itself"),
        ({"separator": "ab"}, "up to three marks"),
        ({"sorce": 1}, "unknown argument 'sorce'"),
    ],
)
def test_bad_choices(tmp_path, options, message):
    with pytest.raises(hb.InputError, match=message):
        load_written(tmp_path, "a,b,c\n1,2,3\n", **options)


def test_info_counts_isolated_nodes_self_loops_and_repeats():
    summary = summarize(hb.Graph.from_edges([0, 0, 2, 0, 2, 3], [1, 1, 2, 1, 2, 1], 6))
    (nodes,), (edges,) = summary["node_types"], summary["edge_types"]
    assert (nodes["isolated"], nodes["without_in_edges"], edges["self_loops"], edges["repeats"]) == (2, 4, 2, 3)


def test_a_file_that_implies_too_much_is_refused_after_its_first_block(tmp_path, monkeypatch):
    for module in (progress, limits):
        monkeypatch.setattr(module, "available_memory", lambda: 10**8)
    with pytest.raises(hb.ResourceError, match=r"with about 4,\d{3},\d{3} rows, needs 1\d\d MB of memory and 100 MB"):
        load_written(tmp_path, "1,2\n" * 4_500_000 + "a broken row\n")


@pytest.mark.parametrize(
    ("columns", "options", "expected"),
    [
        ({"dst": [1, 2], "src": [2.0, 3.0]}, {}, [(2, 1), (3, 2)]),
        ({"src": ["007", "7"], "dst": pa.array(["7", "7"]).dictionary_encode()}, {}, [("007", "7"), ("7", "7")]),
        ({"src": pa.array([2**64 - 1], pa.uint64()), "dst": [1]}, {}, [(str(2**64 - 1), "1")]),
        ({"src": [1], "dst": [2], "other": [[1, 2]]}, {}, [(1, 2)]),
        ({"src": [1, None], "dst": [1, 2]}, {}, "row 2: column 'src' has no value"),
        ({"src": [1, 2.5], "dst": [1, 2]}, {}, "row 2: id '2.5' is not a whole number"),
        ({"src": [2.0**60], "dst": [1]}, {}, "row 1: .* lost its last digits"),
        ({"src": [[1]], "dst": [1]}, {}, "column 'src' .* has type list"),
        ({"src": [1], "dst": [2], "w": [-1.0]}, {"weight": "w"}, "row 1: weight -1.0 is negative"),
        ({"src": [1], "dst": [2]}, {"header": True}, "is not text, so --header does not apply"),
        ({"src": [], "dst": []}, {}, "is empty"),
    ],
)
def test_parquet(tmp_path, columns, options, expected):
    parquet.write_table(pa.table(columns), path := tmp_path / "edges")
    if isinstance(expected, str):
        with pytest.raises(hb.InputError, match=expected):
            hb.load_graph(path, **options)
    else:
        assert edges_by_id(hb.load_graph(path, **options)) == expected


@pytest.mark.parametrize("kind", [pa.timestamp("ns", "Asia/Tokyo"), pa.timestamp("s"), pa.date32()])
def test_times_in_parquet(tmp_path, kind):
    when = pa.array([86_400], pa.timestamp("s")).cast(kind)
    parquet.write_table(pa.table({"src": [1], "dst": [2], "at": when}), tmp_path / "a.parquet")
    assert hb.load_graph(tmp_path, time="at").times().tolist() == [86_400]


PAIRS = np.array([[30, 10], [10, 200], [30, 10]])


@pytest.mark.parametrize(
    "array",
    [
        PAIRS,
        PAIRS.T,
        PAIRS.astype(">f4"),
        np.array([pair[::-1] for pair in map(tuple, PAIRS)], [("to", int), ("from", int)]),
    ],
)
def test_one_numpy_array(tmp_path, array):
    np.save(tmp_path / "edges.npy", array)
    assert edges_by_id(hb.load_graph(tmp_path / "edges.npy")) == list(map(tuple, PAIRS))


SHOP = """
[nodes.user]
file = "users.csv"
id = "user"
features = ["age", "income"]
attrs = ["label"]
time = "joined"

[nodes.item]
features = "items.npy"

[[edges]]
file = "buys.csv"
src-type = "user"
name = "buys"
dst-type = "item"
weight = 3
undirected = true

[[edges]]
file = "follows.csv"
src_type = "user"
dst_type = "user"
"""
FILES = {
    "shop.toml": SHOP,
    "users.csv": "User;Age;Income;Label;Joined\ncy;3;0,5;1;2\nann;1;1,5;0;4\nbob;2;2;1;6\n",
    "buys.csv": "ann,2,5\ncy,0,1\n",
    "follows.csv": "from,to\ncy,ann\n",
}


def shop(folder, **changes):
    np.save(folder / "items.npy", np.arange(8.0).reshape(4, 2))
    for name, text in FILES.items():
        (folder / name).write_text(text.replace(*changes.get(name.partition(".")[0], ("", ""))))
    return hb.load_graph(folder / "shop.toml")


def test_a_graph_of_several_tables(tmp_path):
    graph = shop(tmp_path)
    assert edges_by_id(graph) == {
        ("user", "buys", "item"): [("ann", 2), ("cy", 0)],
        ("item", "rev_buys", "user"): [(2, "ann"), (0, "cy")],
        ("user", "to", "user"): [("cy", "ann")],
    }
    assert (graph.features("user").tolist(), graph.features("item")[3].tolist()) == (
        [[1, 1.5], [2, 2], [3, 0.5]],
        [6, 7],
    )
    assert (graph.node_attrs("user")["label"].tolist(), graph.node_times("user").tolist()) == ([0, 1, 1], [4, 6, 2])
    assert graph.weights(("item", "rev_buys", "user")).tolist() == [5, 1]
    assert hb.load_graph(tmp_path).checksum == graph.checksum


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"buys": ("cy", "dee")}, r"buys.csv, line 2: this edge's user is not in .*users.csv"),
        ({"buys": (",2,", ",4,")}, r"buys.csv, line 1: this edge's item is not in .*items.npy"),
        ({"users": ("bob", "cy")}, "users.csv, line 4: this id is in an earlier row"),
        ({"users": ("1,5", "")}, "users.csv, line 3: column 3 has no value"),
        ({"shop": ("weight", "wieght")}, "edges 1: unknown key 'wieght'"),
        ({"shop": ("= true", '= "yes"')}, "edges 1: undirected must be True or False"),
        ({"shop": ("nodes.item", "nodes.items")}, "nodes.items: no .* check its spelling"),
        ({"shop": ("follows.csv", "absent.csv")}, "edges 2: cannot read .*absent.csv"),
        ({"shop": ('"buys"', "buys")}, r"not valid TOML: .*line 15"),
        ({"shop": ("\n[nodes.user]", "format = 2\n[nodes.user]")}, "format 2 and this reads 1: upgrade"),
    ],
)
def test_bad_descriptions(tmp_path, changes, message):
    with pytest.raises(hb.InputError, match=message):
        shop(tmp_path, **changes)


def test_openflights_as_airlines_and_airports(real_data, tmp_path):
    tables = [("airport", "route", 3, 5), ("airline", "leaves", 1, 3), ("airline", "reaches", 1, 5)]
    text = "".join(
        f'[[edges]]\nfile = "{real_data}/openflights/routes.dat"\nsrc = {src}\ndst = {dst}\nname = "{name}"\n'
        f'src_type = "{kind}"\ndst_type = "airport"\n'
        for kind, name, src, dst in tables
    )
    schema = load_written(tmp_path, text, "flights.toml").schema
    assert (schema.num_nodes, set(schema.num_edges.values())) == ({"airline": 568, "airport": 3_425}, {67_663})
