"""Weights and times in edge lists, Matrix Market files and TU folders."""

import gzip

import numpy as np
import pytest
import scipy.io

import hopbench as hb
from support.graphs import load_written


def contents(graph):
    return [None if array is None else array.tolist() for array in (*graph.edges(), graph.weights(), graph.times())]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("0,1,0.5,7\n1,2,2,-3\n", {"weight": 3, "time": "4"}),
        ("When,W,a,b\n7,.5,0,1\n-3,2e0,1,2\n", {"weight": "w", "time": "WHEN"}),
        ("0,5;0;+7;1\n2;1;-3;2\n", {"weight": 1, "time": 3, "layout": "edges"}),
        ("p\tq\tcost\tat\nx\ty\t0.5\t7\ny\tz\t2\t-3\n", {"weight": "cost", "time": "at"}),
        ("src,dst,w,t\n0,1,0.5,1970-01-01 00:00:07\n1,2,2,1970-01-01T00:59:57+01:00\n", {"weight": "w", "time": "t"}),
    ],
)
def test_columns_are_chosen_by_name_or_position(tmp_path, text, options):
    graph = load_written(tmp_path, text, **options)
    assert contents(graph) == [[0, 1], [1, 2], [0.5, 2], [7, -3]]
    assert graph.times().dtype == np.int64


@pytest.mark.parametrize(
    ("spelling", "options"),
    [
        *(
            (text, {})
            for text in ("2024-01-31T15:04:05Z", "2024/1/31 15:04:05", "31.01.2024 15:04:05", "1/31/24 3:04:05 PM")
        ),
        *(
            (text, {})
            for text in ("Jan 31st, 2024 at 3:04:05 p.m.", "Wed, 31 Jan 2024 10:04:05 -0500", "31-JAN-24 15:04:05")
        ),
        *((text, {}) for text in ("31 January 2024 15:04:05,000 UTC", "2024-01-31 20:34:05 GMT+05:30")),
        ("01/02/2024 00:04:05+09", {"dates": "day-first"}),
        ("02/01/2024 12:04:05 AM +09:00", {"dates": "month-first"}),
        ("2024;1;31;15:04:05", {"time": "3,4,5,6"}),
    ],
)
def test_spellings_of_a_date(tmp_path, spelling, options):
    graph = load_written(tmp_path, f"0;1;{spelling}\n", **{"time": 3, "src": 1, "dst": 2} | options)
    assert graph.times().tolist() == [1_706_713_445]


def test_one_date_settles_the_order_for_its_column(tmp_path):
    assert load_written(tmp_path, "0,1,02/01/1970\n0,1,13/01/1970\n", time=3).times().tolist() == [86_400, 12 * 86_400]


@pytest.mark.parametrize(
    ("values", "options", "expected"),
    [
        (["$1,234.5", "$2"], {}, [1234.5, 2]),
        (["1.234,5 €", "2 €"], {}, [1234.5, 2]),
        (["1\u202f234,5", "1'000"], {}, [1234.5, 1000]),
        (["1,500", "0,25"], {}, [1.5, 0.25]),
        (["1,500", "2"], {"decimal": "comma"}, [1.5, 2]),
        (["1,500", "2"], {"decimal": "point"}, [1500, 2]),
        (["1.500", "2"], {"decimal": "comma"}, [1500, 2]),
    ],
)
def test_spellings_of_a_number(tmp_path, values, options, expected):
    graph = load_written(tmp_path, "".join(f"0\t1\t{value}\n" for value in values), weight=3, **options)
    assert graph.weights().tolist() == expected


def test_long_times_stay_exact_and_triples_split_theirs(tmp_path):
    graph = load_written(tmp_path, f"a likes b {2**62 + 1}\nb knows c 2\nc likes a 3\n", time=4)
    assert [graph.times(kind).tolist() for kind in graph.edge_types] == [[2], [2**62 + 1, 3]]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0,1,2\n1,2,-1\n", {"weight": 3}, "line 2: weight '-1' is negative"),
        ("0,1,2\n1,2,nan\n", {"weight": 3}, "line 2: weight 'nan' is not a number"),
        ("0,1,2\n1,2,1e999\n", {"weight": 3}, "line 2: weight '1e999' is too large"),
        ("0,1,2\n1,2,\n", {"time": 3}, "line 2: column 3 has no value"),
        (f"0,1,{2**63}\n", {"time": 3}, "line 1: .* does not fit in 64 bits"),
        ("0;1;1,500\n1;2;3\n", {"weight": 3}, "line 1: .* a decimal comma or a thousands separator"),
        ("0,1,2020-01-01\n1,2,2020-02-30\n", {"time": 3}, "line 2: time '2020-02-30' is not a date"),
        ("0,1,01/02/2020\n", {"time": 3}, "line 1: .* use --dates day-first or --dates month-first"),
        ("0,1,soon\n", {"time": 3}, "line 1: .* is not a number or a date such as"),
        (
            "0,1,13/02/2020\n0,1,14/02/2020\n0,1,02/13/2020\n",
            {"time": 3},
            "line 3: .* the day first, unlike most in its column",
        ),
        ("0,1,13/02/2020\n", {"time": 3, "dates": "month-first"}, "line 1: .* the month first, which --dates requires"),
        ("0,1,2020-01-01 25:00\n", {"time": 3}, "line 1: .* is not a date"),
        ("0,1,1 Foo 2020\n", {"time": 3}, "line 1: .* is not a date"),
        ("1 2 1/31/2024 3:00 PM\n", {"time": "3,4", "src": 1, "dst": 2}, "use --time 3,4,5"),
        ("0;1;1.500\n", {"weight": 3}, "line 1: .* a decimal point or a thousands separator: use --decimal"),
        ("0;1;1.5\n0;1;2.5\n0;1;1,5\n", {"weight": 3}, "line 3: .* not a number with a decimal point"),
        ("0,1,$5\n0,1,€5\n", {"weight": 3}, "line 2: .* is not a number"),
        ("0,1,0x10\n", {"weight": 3}, "line 1: .* is not a number"),
        ("0,1,2\n", {"weight": 4}, "--weight is column 4, but .* has 3 columns"),
        ("0,1,2\n", {"weight": 0}, "--weight, as a position, must be"),
        ("src,dst,w\n0,1,2\n", {"time": "t"}, "--time 't' is not a column .*'src', 'dst', 'w'"),
        ("src,dst,w\n0,1,2\n", {"weight": 2}, "column 2 .* the source or the destination: positions start at 1$"),
        ("0,1,2\n", {"weight": 2}, "the source or the destination: .* also give --src and --dst"),
        ("1 2 2024-01-31 12:00:00\n", {"time": 3}, "time of day .* column 4"),
        ("0,1,1700000000000000001\n0,1,2.0\n", {"time": 3}, "line 1: .* would lose digits"),
        ("0,1,2024-01-31 12:00:00.123456789\n", {"time": 3}, "finer than a microsecond"),
        ("0,1\n", {"weight": 2}, "the source and the destination need two besides --weight"),
    ],
)
def test_bad_values(tmp_path, text, options, message):
    with pytest.raises(hb.InputError, match=message):
        load_written(tmp_path, text, **options)


MATRIX = "%%MatrixMarket matrix coordinate real symmetric\n% a comment\n4 4 2\n2 1 .5\n3 3 2\n"


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.mtx", MATRIX),
        ("a.txt", MATRIX[1:].upper().replace("\n", "\r\n\r\n").replace(" ", " \t").encode("utf-16")),
        ("a.mtx.gz", gzip.compress(MATRIX.replace(".5", "0,5").encode("utf-8-sig"), mtime=0)),
    ],
    ids=["plain", "respelled", "gzipped"],
)
def test_matrix_market(tmp_path, name, data):
    graph = load_written(tmp_path, data, name)
    assert (graph.num_nodes, contents(graph)) == (4, [[1, 2, 0], [0, 2, 1], [0.5, 2, 0.5], None])


def test_matrix_values_that_are_no_weights(tmp_path):
    assert load_written(tmp_path, MATRIX.replace(".5", "-1"), "a.mtx").weights() is None
    assert contents(load_written(tmp_path, MATRIX.replace(".5", "-1"), "a.mtx", time=3))[2:] == [None, [-1, 2, -1]]
    wide = load_written(tmp_path, "%%MatrixMarket matrix coordinate pattern general\n1 3 1\n1 3\n", "a.mtx")
    assert (wide.schema.num_nodes, contents(wide)) == ({"column": 3, "row": 1}, [[0], [2], None, None])
    assert load_written(tmp_path, "%%MatrixMarket matrix coordinate real general\n2 2 0\n", "a.mtx").num_edges == 0


@pytest.mark.parametrize(
    ("old", "new", "options", "message"),
    [
        ("4 4 2", "4 4 3", {}, "declares 3 entries but has 2"),
        ("3 3 2", "5 3 2", {}, "line 5: row '5' is outside the range 1 to 4"),
        ("3 3 2", "3 0 2", {}, "line 5: column '0' is outside the range 1 to 4"),
        ("3 3 2", "1 2 2", {}, "lists both"),
        ("3 3 2", "3 3", {}, "line 5: '3 3' has 2 fields, not 3"),
        (".5", "5x", {}, "line 4: value '5x' is not a number"),
        (".5", "-1", {"weight": 3}, "line 4: weight '-1' is negative"),
        ("4 4 2", "4 5 2", {}, "is symmetric but has 4 rows and 5 columns"),
        ("4 4 2", f"{10**15} {10**15} 2", {}, "needs .* of memory"),
        ("coordinate", "array", {}, "a dense matrix"),
        ("%%MatrixMarket", "%", {}, "not a Matrix Market banner"),
        ("", "", {"layout": "edges"}, "--layout does not apply"),
    ],
)
def test_bad_matrices(tmp_path, old, new, options, message):
    with pytest.raises(hb.HopbenchError, match=message):
        load_written(tmp_path, MATRIX.replace(old, new), "a.mtx", **options)


TU = {
    "A": "4, 3\n1, 2\n3, 4\n",
    "graph_indicator": "1\n1\n2\n2\n3\n",
    "node_labels": "5\n2\n2\n2\n5\n",
    "node_attributes": "0.5, 1\n1, 1\n2, 1\n3, 1\n4, 1\n",
    "edge_labels": "7\n8\n9\n",
    "graph_labels": "1\n-1\n1\n",
}


def tu(tmp_path, **changes):
    for name, text in (TU | changes).items():
        if text is not None:
            (tmp_path / f"D_{name}.txt").write_text(text)
    return hb.load_graph(tmp_path)


RESAVED = {"A": '"4"," 3",\r\n1, 2,\r\n3, 4,\r\n,,\r\n', "node_attributes": "0,5;1\n1;1\n2;1\n3;1\n4;1"}


@pytest.mark.parametrize("changes", [{}, RESAVED], ids=["plain", "from a spreadsheet"])
def test_a_tu_folder(tmp_path, changes):
    graphs = tu(tmp_path, **changes)
    assert (graphs.node_starts().tolist(), graphs.edge_starts().tolist()) == ([0, 2, 4, 5], [0, 1, 3, 3])
    assert (contents(graphs)[:2], graphs.edge_attrs()["label"].tolist()) == ([[0, 3, 2], [1, 2, 3]], [8, 7, 9])
    assert graphs.features()[:2].tolist() == [[0.5, 1, 0, 0, 0, 1], [1, 1, 1, 0, 0, 0]]
    assert {name: rows.tolist() for name, rows in graphs.graph_attrs().items()} == {"label": [1, -1, 1], "y": [1, 0, 1]}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"A": "1, 2\n2, 3\n3, 4\n"}, "D_A.txt, line 2: this edge joins graphs 1 and 2"),
        ({"A": "1, 2\n1, 6\n3, 4\n"}, "D_A.txt, line 2: node '6' is outside the range 1 to 5"),
        ({"graph_indicator": "1\n2\n1\n2\n3\n"}, "line 3: this graph's nodes are not together"),
        ({"A": ""}, "D_A.txt is empty"),
        ({"graph_indicator": None}, "cannot read .*D_graph_indicator.txt"),
        ({"graph_labels": "1\n1\n"}, "has 2 rows, but the dataset has 3 graphs"),
        ({"node_attributes": "1, 1\n1\n2, 1\n3, 1\n4, 1\n"}, "D_node_attributes.txt, line 2: '1' has 1 field, not 2"),
    ],
)
def test_bad_tu_folders(tmp_path, changes, message):
    with pytest.raises(hb.InputError, match=message):
        tu(tmp_path, **changes)


def test_the_public_samples(real_data):
    graph, matrix = (
        hb.load_graph(real_data / "netscience"),
        scipy.io.mmread(real_data / "netscience" / "netscience.mtx"),
    )
    ours = scipy.sparse.coo_array((graph.weights(), graph.edges()), matrix.shape)
    assert (graph.num_nodes, graph.num_edges, (ours != matrix).nnz) == (1_589, 5_484, 0)
    mutag = hb.load_graph(real_data / "MUTAG")
    assert (len(mutag), mutag.num_edges, mutag.features().shape) == (188, 7_442, (3_371, 7))
    assert hb.load_graph(real_data / "collegemsg", time=3).times()[0] == 1_082_040_961
    with pytest.raises(hb.InputError, match="is negative"):
        hb.load_graph(real_data / "bitcoin-alpha", weight=3)
