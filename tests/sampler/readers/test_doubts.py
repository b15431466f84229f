"""Tables that a reader could misread: each gives the right graph, or a warning that names the flag to settle it."""

import warnings

import numpy as np
import pytest

import hopbench as hb
from support.graphs import edges_by_id

random = np.random.RandomState(0)
PAIRS = [tuple(pair) for pair in random.randint(100, 160, size=(300, 2)).tolist()]
FEW = [(10, 20), (20, 30), (10, 30)]


def rows(form, pairs=PAIRS):
    """`form` can use the row's number `i`, its ends `a` and `b`, a `flag`, and a `time`."""
    fields = (
        {"i": i, "a": a, "b": b, "flag": 1 + i % 2, "time": 1_600_000_000 + 7 * i} for i, (a, b) in enumerate(pairs, 1)
    )
    return "".join(f"{form.format(**values)}\n" for values in fields)


def read(tmp_path, text, **options):
    """The edges and the warnings. A second read, from the cache, must give the same."""
    (tmp_path / "edges.txt").write_text(text)
    results = []
    for _ in range(2):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            graph = hb.load_graph(tmp_path / "edges.txt", **options)
        results.append(
            (edges_by_id(graph), [str(each.message) for each in caught if each.category is hb.HopbenchWarning])
        )
    assert results[0] == results[1]
    return results[0]


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('"V1" "V2"\n"1" 10 20\n"2" 20 30\n', {}, FEW[:2]),
        ("V1 V2\n" + rows("{i} {a} {b}"), {}, PAIRS),
        ("transaction_id,account,counterparty\n" + rows("50{i:03},{a},{b}"), {}, PAIRS),
        (rows("{flag} {a} {b}"), {}, PAIRS),
        (rows("2024-01-3{flag},{a},{b}", FEW), {}, FEW),
        (rows('"0.{i},0.5,1",{a},{b}'), {}, PAIRS),
        ("person_a,person_b,start,end\n" + rows("{a},{b},{time},{time}", FEW), {}, FEW),
        ("person_a,person_b,start,end\n" + rows("{a},{b},{i},9", FEW), {}, FEW),
        ("from,to,employee,manager\n" + rows("2020-01-0{i},2021-01-01,{a},{b}", FEW), {}, FEW),
        ("start,end,length\n" + rows("{a},{b},{i}"), {}, PAIRS),
        (",0,1\n" + rows("{i},{a},{b}", FEW), {}, FEW),
        ("src,dst,timestamp,state_label,features\n" + rows("{a},{b},{i},0,0.1,0.2,0.3", FEW), {"header": True}, FEW),
        ("who,whom,when\n" + rows("{a},{b},{i},0,0.1", FEW), {"header": True, "src": "who", "dst": "whom"}, FEW),
        ("my edges\n" + rows("{a},{b}", FEW), {"header": True}, FEW),
        (rows("{a}::{b}::5::900", FEW), {}, FEW),
        (rows("{a}||{b}", FEW), {"separator": "||"}, FEW),
        ("3\n" + rows("{a} {b} 0", FEW), {}, FEW),
        ("30 3\n" + rows("{a} {b} 0.5", FEW), {}, FEW),
        ("0 1 2 3\n1 5\n7\n2 0 3\n", {"layout": "adjacency"}, [(0, 1), (0, 2), (0, 3), (1, 5), (2, 0), (2, 3)]),
        ("# a comment\nann: bob, cy\nbob:\n", {"layout": "adjacency"}, [("ann", "bob"), ("ann", "cy")]),
        ("1e+05,99999\n1.2e+07,1e+05\n", {}, [(100000, 99999), (12000000, 100000)]),
        ("0,1\n1,2\n2,0\n", {}, [(0, 1), (1, 2), (2, 0)]),
        ("1 2 5\n2 3 7\n3 1 9\n", {}, [(1, 2), (2, 3), (3, 1)]),
        (rows("{a} {b} {flag} {time}"), {}, PAIRS),
        (rows("{a} {b} {i}", [(7, b) for _, b in PAIRS[:5]] + PAIRS), {}, [(7, b) for _, b in PAIRS[:5]] + PAIRS),
        ("caller,callee\n" + rows("{a},{b}"), {}, PAIRS),
        ("user_id,friend_id\n" + rows("{a},{b}"), {}, PAIRS),
        ("user,item\nu1,i1\nu2,i1\n", {}, [("u1", "i1"), ("u2", "i1")]),
        ("ann,bob\ncy,dan\n", {}, [("ann", "bob"), ("cy", "dan")]),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_the_evidence_settles_it(tmp_path, text, options, expected):
    assert read(tmp_path, text, **options) == (expected, [])


ENDS, SECOND_AND_THIRD = "--src and --dst", {"src": 2, "dst": 3}
TYPES = {"src_type": "user", "dst_type": "item"}
USERS_AND_ITEMS = [(i % 300 + 1, i * 7 % 500 + 1) for i in range(1500)]


@pytest.mark.parametrize(
    ("text", "flag", "settled"),
    [
        ("transaction_id,account,counterparty\n" + rows("500{i},{a},{b}", FEW), ENDS, SECOND_AND_THIRD),
        (
            "DIRECTED\tcites\nNO_FEATURES\n" + rows("90{i}\tpaper:{a}\t|\tpaper:{b}", FEW),
            ENDS,
            {"src": 2, "dst": 4, "header": False},
        ),
        ("1 100 103\n2 101 110\n1 102 117\n", ENDS, SECOND_AND_THIRD),
        (rows("{i} {a} {b}"), ENDS, SECOND_AND_THIRD),
        (rows("{a} {flag} 9{b}"), ENDS, {"src": 1, "dst": 3}),
        (rows("{time} {a} 9{b}", PAIRS[:150] * 2).replace("7 ", "0 "), ENDS, SECOND_AND_THIRD),
        ("id,label\n" + rows("{i},{flag}"), ENDS, {"src": 1, "dst": 2, **TYPES}),
        ("a.name,type(r),b.name\nAnn,KNOWS,Bob\nBob,KNOWS,Cy\n", "--header", {"header": True}),
        ("gene,partner\n" + rows("G{a},G{b}"), "--header", {"header": True}),
        ("0,1\n" + rows("{a},{b}", FEW), "--header", {"header": True}),
        ("160 300\n" + rows("{a} {b}"), "--header", {"header": True}),
        ("ann bob\n" + rows("{a} {b} 7"), "--header", {"header": False}),
        ("userId,movieId,rating,timestamp\n1,1,4.0,964982703\n1,3,4.0,964981247\n", "--src-type", TYPES),
        ("user_id:token\titem_id:token\n" + rows("{a}\t{b}"), "--src-type", TYPES),
        ("author,paper\n" + rows("{a},{b}"), "--src-type", {"src_type": "node", "dst_type": "node"}),
        (rows("{a}\t{b}\t{time}", USERS_AND_ITEMS), "--src-type", TYPES),
        ("Source,Target,Type\n" + rows("{a},{b},Undirected", FEW), "--undirected", {"undirected": True}),
    ],
    ids=lambda value: repr(value)[:40],
)
def test_a_doubt_names_the_flag_that_settles_it(tmp_path, text, flag, settled):
    assert any(flag in message for message in read(tmp_path, text)[1])
    assert read(tmp_path, text, **settled)[1] == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0 1 2 3\n1 5\n2 0 3\n", "--layout adjacency"),
        ("0 1 2 3 4 5\n1 5 6 7 8 9\n2 0 3\n", "--layout adjacency"),
        ("4\n0 1 0\n1 2 0\n", "line 1: '4' has 1 field"),
        ("1.23457e+06,1\n", "lost its last digits"),
        ("1E+11,1\n", "lost its last digits"),
        ("1e+15,1\n", "lost its last digits"),
    ],
)
def test_what_cannot_be_read(tmp_path, text, message):
    with pytest.raises(hb.InputError, match=message):
        read(tmp_path, text)


def test_a_node_with_an_empty_list_is_kept(tmp_path):
    (tmp_path / "lists.txt").write_text("0 1\n7\n")
    assert hb.load_graph(tmp_path / "lists.txt", layout="adjacency").original_ids().tolist() == [0, 1, 7]


@pytest.mark.filterwarnings("error::hopbench.HopbenchWarning")
def test_the_public_graphs_deserve_no_warning(real_data):
    names = ["cora", "wiki-vote", "musae-facebook", "collegemsg", "bitcoin-alpha", "codex-s", "netscience", "MUTAG"]
    assert all(hb.load_graph(real_data / name).num_edges for name in names)
