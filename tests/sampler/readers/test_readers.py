import bz2
import gzip
import lzma
import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hopbench as hb
from hopkernels.cpu.string_interner import Interner
from hopsampler.readers.load import load
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.tables import delimited, node_ids, text_lines
from support.graphs import edges_by_id, load_written

NUMBERS = [(30, 10), (10, 200), (30, 10), (200, 200)]
CLEAN = "30,10\n10,200\n30,10\n200,200\n"


@pytest.fixture
def read(tmp_path):
    """The edges of a file with this content, by their ids in the file."""

    def read(content, **options):
        edges = edges_by_id(graph := load_written(tmp_path, content, **options))
        return {kind[1]: pairs for kind, pairs in edges.items()} if graph.typed else edges

    return read


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        *(CLEAN.replace(",", separator) for separator in ("\t", ";", "|", " ", "   ", " \t", ", ", " , ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", " \n ", ",\n", "\n,\n", ",0.5\n", ".0\n")),
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-be", "utf-16-le", "utf-32")),
        *(top + CLEAN for top in ("src,dst\n", "A,B\n", "# a note\n%another\n", "Votes\n\nwho,whom\n", "sep=,\n")),
        "Votes, by day, 2024\n" + CLEAN,
        "#from,to\n" + CLEAN,
        "My votes\nsrc dst\n" + CLEAN.replace(",", " "),
        CLEAN.replace(",", ";").replace("\n", ";0,5\n"),
        CLEAN.replace(",", " ").replace("\n", " 0,5\n"),
        '"30","10"\n"10" , "200"\n30,"10"\n200,200\n',
        '30,10,"a, b"\n10,200,"two\nlines"\n30,10,5" disk\n200,200,\n',
        "Target,when,SOURCE\n10,1,30\n200,2,10\n10,3,30\n200,4,200\n",
        ",a,b\n0,30,10\n1,10,200\n2,30,10\n3,200,200\n",
        "3.0e+01 1.0e+01\n1.0e+01 2.00e+02\n30 10\n200 200\n",
        'a,b,note\n30,10,"x\n#y"\n10,200,"\n"\n30,10,"a\nb\nc\nd\ne\nf\ng"\n# say "no\n200,200,x\n',
        '"from" "to"\n"1" 30 10\n"2" 10 200\n"3" 30 10\n"4" 200 200\n',
        "dst,src\n10,30,\n200,10,\n10,30,\n200,200,\n",
        "#,src,dst\n1,30,10\n2,10,200\n3,30,10\n4,200,200\n",
        "# made today\n# dst src\n10 30\n200 10\n10 30\n200 200\n",
        "030,010\n010,200\n030,010\n200,200\n",
        gzip.compress(CLEAN.encode(), mtime=0),
        bz2.compress(CLEAN.encode()),
        lzma.compress(CLEAN.encode()),
    ],
)
def test_files_as_people_save_them(read, content):
    assert read(content) == NUMBERS


def test_ids_are_numbered_in_sorted_order(tmp_path):
    (path := tmp_path / "edges").write_text(f"{2**63 - 1},-4\n{2**63 - 2},9\n")
    graph = hb.load_graph(path)
    assert graph.original_ids().tolist() == [-4, 9, 2**63 - 2, 2**63 - 1]
    assert [end.tolist() for end in graph.edges()] == [[3, 2], [0, 1]]


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("ann,bob\nbob,NA\n", {}, [("ann", "bob"), ("bob", "NA")]),
        ("from,to\nann lee,bob\n", {}, [("ann lee", "bob")]),
        ("who,whom\nann,bob\n", {"header": True}, [("ann", "bob")]),
        ("from,to\nann,bob\n", {"header": False}, [("from", "to"), ("ann", "bob")]),
        ("ann,bob\n#python,ann\n# a note\n", {}, [("ann", "bob"), ("#python", "ann")]),
        ("zoë,bob\n".encode("cp1252"), {}, [("zoë", "bob")]),
        ("src,dst\na,##b\n##b,c\n", {"comments": False}, [("a", "##b"), ("##b", "c")]),
        ("src,dst\na,##b\n##b,c\n", {"comments": True}, [("a", "##b")]),
        ("ann,bob,$5\nbob,cy,6\ncy,dan,7\n", {}, [("ann", "bob"), ("bob", "cy"), ("cy", "dan")]),
        ("ann\tbob\t1,234.5\nbob\tcy\t6\ncy\tdan\t7\n", {}, [("ann", "bob"), ("bob", "cy"), ("cy", "dan")]),
        ("ann bob 0,5\n", {"decimal": "comma"}, [("ann", "bob")]),
        ("7,007\n", {"text_ids": True}, [("7", "007")]),
        (f"1,{2**64}\n", {}, [("1", str(2**64))]),
        ("ann,pen,5\nbob,ink,3\n", {}, [("ann", "pen"), ("bob", "ink")]),
        ("ann,pen,2024-01-05\nbob,pen,2024-02-01\n", {}, [("ann", "pen"), ("bob", "pen")]),
        ("ann,pen,Jan 3\nbob,pen,4 March 2024\n", {}, [("ann", "pen"), ("bob", "pen")]),
        ("follower,followee\nann,bob\n", {}, [("ann", "bob")]),
        ("a,b\nb,c\n", {}, [("a", "b"), ("b", "c")]),
        ("user7,item7\n", {}, [("user7", "item7")]),
        ("h,r,t\n0,5,1\n", {}, {"5": [(0, 1)]}),
        ("ann,bob,friend\nbob,cy,foe\n", {}, [("ann", "bob"), ("bob", "cy")]),
        ("a\tlikes\tb\nb\tknows\tc\na\tlikes\tc\n", {}, {"knows": [("b", "c")], "likes": [("a", "b"), ("a", "c")]}),
        ("0 likes 1\n1 likes 2\n", {}, {"likes": [(0, 1), (1, 2)]}),
        ("0 5 1\n1 5 2\n", {"layout": "triples"}, {"5": [(0, 1), (1, 2)]}),
        ("head,tail,relation\na,b,likes\n", {}, {"likes": [("a", "b")]}),
        ("head,tail,relation\na,b,likes\n", {"layout": "edges"}, [("a", "b")]),
    ],
)
def test_text_ids_and_triples(read, content, options, expected):
    assert read(content, **options) == expected


@pytest.mark.parametrize(
    ("header", "edge"),
    [
        ("time,src_ip,dst_ip", (2, 3)),
        ("created_at,buyer,seller", (2, 3)),
        ("timestamp,user,item", (2, 3)),
        ("date,who,whom", (2, 3)),
        ("dst_user,src_user", (2, 1)),
        ("TOID,FROMNODEID", (2, 1)),
        ("ToNodeId,FromNodeId", (2, 1)),
        ("start,end,src,dst", (3, 4)),
        ("from_date,to_date,buyer,seller", (3, 4)),
        ("src_port,dst_port,src,dst", (3, 4)),
        ("subject,from,to", (2, 3)),
        ("u,i,t", (1, 2)),
        ("src,dst,r", (1, 2)),
        ("kind,node_2,node_1", (3, 2)),
        ("who,whom,feature1,feature2", (1, 2)),
    ],
)
def test_a_header_says_which_columns_are_the_endpoints(read, header, edge):
    assert read(f"{header}\n{'1,2,3,4'[: 2 * header.count(',') + 1]}\n") == [edge]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("\n# only a note\n", "is empty"),
        ("src,dst\n", "header and no edges"),
        ("1\n2\n", "line 1: '1' has one field"),
        (CLEAN + "\n# note\n5\n", "line 7: '5' has 1 field"),
        (CLEAN + "5,6,7\n", "line 5: '5,6,7' has 3 fields"),
        ("5\n" + CLEAN, "line 1: '5' has 1 field"),
        ("5 6\n" + CLEAN, "line 1: '5 6' has 1 field"),
        ("src_port,dst_port,src_ip,dst_ip\n1,2,3,4\n", "could run from 'src_port' to 'dst_port' or 'src_ip'"),
        ("5,6,7\n" + CLEAN, "line 1: '5,6,7' has 3 fields"),
        ("ann\nann,bob\nbob,cy\n", "line 1: 'ann' has 1 field"),
        (CLEAN + "5,\n", "line 5: column 2 has no value"),
        (",5\n" + CLEAN, "line 1: column 1 has no value"),
        (CLEAN + "5,\\N\n", "line 5: column 2 has no value"),
        ("#N/A,5\n" + CLEAN, "line 1: column 1 has no value"),
        ("ann,bob\nbob,#REF!\n", "line 2: column 2 has no value"),
        (CLEAN + "Total,4\n", "line 5: id 'Total' is not a number.*--text-ids"),
        ("x,4\n" + CLEAN, "line 1: id 'x' is not a number"),
        ("src,dst\n" + CLEAN + "src,dst\n" + CLEAN, "line 6: this row repeats the header"),
        ("src,dst\nann,bob\nsrc,dst\n", "line 3: this row repeats the header"),
        ("order,src,dst\n1,1,2\n#2,2,3\n3,3,4\n", "line 3: '#2,2,3' may be a comment or a row: use --comments"),
        ("src,dst\nplay,##ing\n##ing,now\n", "line 3: .* may be a comment or a row"),
        ("ann bob 0,5\nbob cy 1,5\n", "may be a separator or a decimal comma: use --separator"),
        ("ann,bob\nbob,cy,5\ncy,ann,6\n", "line 1: 'ann,bob' has 2 fields"),
        (CLEAN + "1.5,2\n", "line 5: id '1.5' is not a whole number"),
        (CLEAN + "1e999999999,2\n", "line 5: .* is not a whole number"),
        (CLEAN + "1.23457E+18,2\n", "line 5: .* lost its last digits"),
        (CLEAN + "010,2\n", "line 5: id '010' and 10 may be one node or two"),
        (CLEAN + '"5,6\n7,8\n', "line 5: a quote is out of place"),
        ("1,2,3,4,5\n", "choose them with --src and --dst"),
        ("%%MatrixMarket matrix coordinate\n2 2 1\n1 2 1\n", "Matrix Market"),
        (b"PAR1\x15\x00\x00\x15", "cannot read .*Parquet"),
        (b"\x7fELF\x02\x00\x00\x00", "not a text file"),
        (pickle.dumps([(1, 2)]), "pickled Python objects, which hopbench never opens"),
        (CLEAN + '"1"2,3\n', "line 5: a quote is out of place"),
        (CLEAN + '"4,000",3\n', "line 5: id '4,000' may be 4 or 4000"),
        (CLEAN + "0x10,3\n", "line 5: id '0x10' is not a number"),
        ("1 2 3\n4 5 6\n7  8\n", "line 3: .* has 2 fields"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cannot read"),
    ],
)
def test_a_bad_file_is_an_error_that_says_where(read, content, message):
    with pytest.raises(hb.InputError, match=message):
        read(content)


def test_rows_and_line_numbers_cross_blocks(read, monkeypatch):
    monkeypatch.setattr(text_lines, "_BLOCK_SIZE", 64)
    content = "# note\n" * 30 + '30,10,"two\nlines"\n' * 50 + "\n" * 200
    assert read(content) == [(30, 10)] * 50
    with pytest.raises(hb.InputError, match="line 331:"):
        read(content + "x,1,2\n")


@given(st.text('01a,; \t"#.\n\r-e%', max_size=40) | st.binary(max_size=20))
def test_any_file_is_a_graph_or_a_clear_error(tmp_path_factory, content):
    path = tmp_path_factory.getbasetemp() / "anything"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    try:
        outcome = hb.load_graph(path, cache=False).num_edges > 0
    except hb.InputError as error:
        outcome = str(path) in str(error) and "\n" not in str(error)
    assert outcome


def test_the_notes_account_for_what_was_left_out(tmp_path):
    (path := tmp_path / "edges").write_text("Votes\nwho;whom;when\n# note\n3;5;9\n5;3;8\n")
    assert load(path, ReadOptions()).notes == [
        "fields separated by semicolons",
        "skipped line 1 as a title: 'Votes'",
        "line 2 is the header: 'who', 'whom', 'when'",
        "skipped 1 comment line, starting at line 3",
        "column 1 is the source, column 2 is the destination",
        "ignored column 3 (to use it, add --weight 3 or --time 3)",
        "ids range from 3 to 5, and were renumbered from 0 in sorted order",
    ]


def test_folders_and_pipes(tmp_path):
    with pytest.raises(hb.InputError, match="contains no files"):
        hb.load_graph(tmp_path)
    (tmp_path / "train.txt").write_text("1 2\n2 3\n")
    (tmp_path / "test.txt").write_text("3 4\n4 5\n5 x\n")
    with pytest.raises(hb.InputError, match=r"test\.txt, line 3"):
        hb.load_graph(tmp_path)
    (tmp_path / "test.txt").write_text("%%MatrixMarket matrix coordinate pattern general\n9 9 1\n1 2\n")
    with pytest.raises(hb.InputError, match="not an edge table"):
        hb.load_graph(tmp_path)
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(hb.InputError, match="pipe or a device"):
        hb.load_graph(tmp_path / "pipe")


@pytest.mark.parametrize(
    ("name", "nodes", "edges", "edge_types"),
    [
        ("cora/cora.cites", 2_708, 5_429, 1),
        ("wiki-vote/wiki-Vote.txt", 7_115, 103_689, 1),
        ("musae-facebook", 22_470, 171_002, 1),
        ("collegemsg", 1_899, 59_835, 1),
        ("bitcoin-alpha", 3_783, 24_186, 1),
        ("codex-s/train.txt", 2_034, 32_888, 42),
        ("codex-s", 2_034, 36_543, 42),
        ("power-grid", 4_941, 13_188, 1),
    ],
)
def test_public_graphs(real_data, name, nodes, edges, edge_types):
    graph = hb.load_graph(real_data / name)
    assert (graph.num_nodes, graph.num_edges, len(graph.edge_types)) == (nodes, edges, edge_types)


def test_edges_run_from_the_first_column_to_the_second(real_data):
    assert (hb.load_graph(real_data / "wiki-vote").in_degrees() == 0).sum() == 4_734


FIELDS = st.sampled_from(
    ["1", "22", "-3", "07", "a", " 4", "", '"5"', '"6,7"', '"', "#", "# x", "\\N", "é", "1 2", "\t"]
)


@given(st.lists(st.lists(FIELDS, min_size=2, max_size=3), max_size=3), st.sampled_from(",; \t"))
def test_the_fast_path_reads_a_block_as_the_slow_path_does(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "block"
    path.write_text("".join(f"{separator.join(row)}\n" for row in [["8", "9", "8"]] * 5 + rows))

    def outcome():
        try:
            return hb.load_graph(path, src=1, dst=3, cache=False).checksum
        except hb.InputError as error:
            return str(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "try_parse_block", lambda *_: None)
        slow_outcome = outcome()
    assert outcome() == slow_outcome


@given(
    st.lists(st.tuples(*[st.sampled_from([0, 1, 5, 10**6, 2**31, -(2**63), 2**63 - 1])] * 2), min_size=1), st.booleans()
)
def test_ids_of_any_width_map_back_exactly_across_blocks(tmp_path_factory, pairs, as_text):
    path = tmp_path_factory.getbasetemp() / "ids"
    path.write_text("".join(f"{src},{dst}\n" for src, dst in pairs))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_lines, "_BLOCK_SIZE", 8)
        patch.setattr(node_ids, "_MAX_PENDING_BYTES", 40)
        graph = hb.load_graph(path, text_ids=as_text, cache=False)
    pairs = [tuple(map(str if as_text else int, pair)) for pair in pairs]
    assert graph.original_ids().tolist() == sorted({end for pair in pairs for end in pair})
    assert list(zip(*(graph.original_ids()[end].tolist() for end in graph.edges()), strict=True)) == pairs


@given(st.lists(st.lists(st.binary(max_size=3) | st.sampled_from([b"a" * 40, b"a" * 41]), min_size=1), min_size=1))
def test_strings_are_numbered_by_first_appearance_as_the_table_grows(blocks):
    interner, numbers = Interner(), {}
    for block in blocks:
        codes = interner.add(np.frombuffer(b"".join(block), np.uint8), np.cumsum([0, *map(len, block)]))
        assert codes.tolist() == [numbers.setdefault(string, len(numbers)) for string in block]
    assert interner.data[: interner.bounds[interner.count]].tobytes() == b"".join(numbers)
