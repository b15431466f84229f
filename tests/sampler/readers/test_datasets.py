"""Downloads, from a server on loopback."""

import gzip
import io
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import hopbench as hb
from hopsampler.readers.datasets import DATASETS, MIRROR_VARIABLE
from hopsampler.readers.downloads import fetch
from hopsampler.readers.load import load
from hopsampler.readers.options import ReadOptions
from hopsampler.readers.seed_sets import load_seeds

OGB_FILES = {
    "raw/edge.csv.gz": "0,1\n1,2\n",
    "raw/num-node-list.csv.gz": "3\n",
    "raw/num-edge-list.csv.gz": "2\n",
    "split/time/train.csv.gz": "2\n0\n",
}


def archive(**extra):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as zipped:
        for name, text in OGB_FILES.items():
            zipped.writestr(f"arxiv/{name}", gzip.compress(text.encode(), mtime=0))
        for name, text in extra.items():
            zipped.writestr(name, text)
    return content.getvalue()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.files.get(self.path)
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Length", str(len(body or b"") + self.server.missing_bytes))
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.requests, server.missing_bytes = {"/arxiv.zip": archive()}, [], 0
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        monkeypatch.setenv(MIRROR_VARIABLE, f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("HOPBENCH_CACHE", str(tmp_path / "cache"))
        monkeypatch.chdir(tmp_path)
        yield server
        server.shutdown()


def visible_files(tmp_path):
    return [path.name for path in (tmp_path / "cache" / "datasets").iterdir() if path.suffix != ".lock"]


def test_a_graph_is_downloaded_once_with_its_reverse_edges_and_its_split(server):
    assert hb.load_graph("ogbn-arxiv").num_edges == 4
    loaded = load("ogbn-arxiv", ReadOptions())
    assert (load_seeds(loaded, "train", None, "node").ids.tolist(), server.requests) == ([2, 0], ["/arxiv.zip"])


def test_an_edge_list_stays_directed(server):
    server.files["/soc-pokec-relationships.txt.gz"] = gzip.compress(b"1\t2\n2\t3\n")
    assert hb.load_graph("soc-pokec").num_edges == 2


def test_a_folder_of_the_same_name_comes_first(server, tmp_path):
    (tmp_path / "ogbn-arxiv").mkdir()
    (tmp_path / "ogbn-arxiv" / "edges.csv").write_text("src,dst\n5,6\n")
    assert (hb.load_graph("ogbn-arxiv").num_edges, server.requests) == (1, [])


@pytest.mark.parametrize(
    ("body", "missing_bytes", "message"),
    [
        (archive(), 10, "cannot download .* put it at .*datasets/arxiv.zip"),
        (None, 0, "HTTP 404"),
        (archive()[:-30], 0, "is damaged"),
        (archive(notes="x" * 99).replace(b"xxxx", b"xxxy", 1), 0, "damaged .*CRC"),
        (b"<html>Sign in</html>", 0, "is damaged"),
        (archive(**{"../../escaped": "x"}), 0, "outside its folder"),
    ],
    ids=["interrupted", "absent", "truncated", "corrupt", "a page", "escaping"],
)
def test_a_bad_download_is_never_used(server, tmp_path, body, missing_bytes, message):
    server.files["/arxiv.zip"], server.missing_bytes = body, missing_bytes
    with pytest.raises(hb.InputError, match=message):
        hb.load_graph("ogbn-arxiv")
    assert (visible_files(tmp_path), list(tmp_path.rglob("escaped"))) == ([], [])
    server.files["/arxiv.zip"], server.missing_bytes = archive(), 0
    assert hb.load_graph("ogbn-arxiv").num_nodes == 3


def test_a_file_that_the_user_put_there_is_used_and_kept(server, tmp_path):
    (tmp_path / "cache" / "datasets").mkdir(parents=True)
    (tmp_path / "cache" / "datasets" / "arxiv.zip").write_bytes(archive())
    assert (hb.load_graph("ogbn-arxiv").num_nodes, server.requests) == (3, [])
    assert sorted(visible_files(tmp_path)) == ["arxiv.zip", "ogbn-arxiv"]


def test_a_large_download_needs_consent(server, monkeypatch):
    server.files["/products.zip"] = archive()
    monkeypatch.setattr("os.isatty", lambda _: False)
    with pytest.raises(hb.InputError, match=r"about 1\.4.* GB: run `hopbench datasets get ogbn-products --yes`"):
        hb.load_graph("ogbn-products")
    monkeypatch.setattr("os.isatty", lambda _: True)
    monkeypatch.setattr("sys.stdin", io.StringIO("\ny\n"))
    with pytest.raises(hb.InputError, match="was not downloaded"):
        hb.load_graph("ogbn-products")
    assert server.requests == []
    assert (fetch(DATASETS["ogbn-products"]) / "raw").is_dir()
