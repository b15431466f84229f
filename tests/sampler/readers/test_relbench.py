import pandas as pd
import pytest

import hopbench as hb
from support.relational import TABLES, write_database

NEW_YEAR, DAY = 1_577_836_800, 86_400


def test_rows_become_nodes_and_keys_become_edges(tmp_path):
    graph = hb.load_graph(write_database(tmp_path))
    edges = {edge_type: [ids.tolist() for ids in graph.edges(edge_type)] for edge_type in graph.edge_types}
    assert edges == {
        ("orders", "f2p_referrer", "users"): [[1, 3], [2, 1]],
        ("orders", "f2p_user", "users"): [[0, 1, 2, 3], [2, 0, 0, 1]],
        ("users", "rev_f2p_referrer", "orders"): [[1, 2], [3, 1]],
        ("users", "rev_f2p_user", "orders"): [[0, 0, 1, 2], [1, 2, 3, 0]],
    }
    assert (graph.node_times("orders") - NEW_YEAR).tolist() == [0, DAY, 2 * DAY, 3 * DAY]
    batch = hb.NeighborSampler(graph, [-1]).sample({"users": [0]}, seed_time=NEW_YEAR + DAY)
    assert batch.node["orders"].tolist() == [1]


@pytest.mark.parametrize(
    "times",
    [
        pd.to_datetime(["2020-01-01 01:00:00.5+01:00"] * 3 + [None]),
        ["2020-01-01"] * 3 + [None],
        [NEW_YEAR] * 3 + [None],
        [pd.Timestamp("2020-01-01").date()] * 3 + [None],
    ],
)
def test_times_of_any_kind_and_a_row_with_none_is_always_visible(tmp_path, times):
    *known, unknown = hb.load_graph(write_database(tmp_path, at=times)).node_times("orders")
    assert (known, unknown < -(10**9)) == ([NEW_YEAR] * 3, True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"id": [3, 2, 1, 0]}, "count the rows from 0"),
        ({"user": ["a", "b", "c", "d"]}, "must hold row numbers"),
        ({"user": [0.5, 1, 1, 1]}, "must hold row numbers"),
        ({"at": ["soon"] * 4}, "must hold times"),
        ({"tables": {"orders": TABLES["orders"]}}, "refers to 'users'"),
        ({"tables": TABLES | {"users": {"pkey": "key"}}}, "has no column 'key'"),
        ({"tables": TABLES | {"shops": {}}}, "cannot read .*shops.parquet"),
    ],
)
def test_bad_databases(tmp_path, changes, message):
    with pytest.raises(hb.InputError, match=message):
        hb.load_graph(write_database(tmp_path, **changes))
