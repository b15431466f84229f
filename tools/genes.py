"""Builds the graph `genes` from Marc Carlson's org.Hs.eg.db 3.16.0 (Artistic-2.0), which Debian packages.

apt-get download r-bioc-org.hs.eg.db && dpkg-deb --extract r-bioc-org.hs.eg.db_*.deb package
python -m tools.genes package/usr/lib/R/site-library/org.Hs.eg.db/extdata/org.Hs.eg.sqlite FOLDER

Human genes are linked to the papers that cite them, and to their Gene Ontology terms with all ancestors.
"""

import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import hopbench as hb

_ALL_TERMS = " UNION ".join(f"SELECT _id, go_id FROM go_{branch}_all" for branch in ("bp", "mf", "cc"))
# By the node type that genes are linked to: the relation's name, the rows, and the other node's number in a row.
_RELATIONS = {
    "paper": ("cited_in", "pubmed", "pubmed_id"),
    "term": ("has", f"({_ALL_TERMS})", "substr(go_id, 4)"),  # a term is written as GO:0008150
}
# Of the graph that the published records used.
_DIGEST = "85e00072"


def build(database: Path, folder: Path) -> hb.Graph:
    folder.mkdir(parents=True, exist_ok=True)
    description = []
    with closing(sqlite3.connect(f"{database.resolve().as_uri()}?mode=ro", uri=True)) as connection:
        for node_type, (relation, rows, number) in _RELATIONS.items():
            query = f"SELECT DISTINCT CAST(gene_id AS INT), CAST({number} AS INT) FROM {rows} JOIN genes USING (_id)"
            genes, others = np.array(connection.execute(f"{query} ORDER BY 1, 2").fetchall(), np.int32).reshape(-1, 2).T
            pq.write_table(pa.table({"gene": genes, node_type: others}), folder / f"{node_type}s.parquet")
            description.append(
                f'[[edges]]\nfile = "{node_type}s.parquet"\nname = "{relation}"\nsrc = "gene"\ndst = "{node_type}"\n'
                f'src-type = "gene"\ndst-type = "{node_type}"\nundirected = true\n'
            )
    (folder / "genes.toml").write_text("\n".join(description))
    return hb.load_graph(folder / "genes.toml")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        graph = build(Path(sys.argv[1]), Path(sys.argv[2]))
    except (sqlite3.Error, OSError) as error:
        sys.exit(f"cannot build the graph ({error}): name org.Hs.eg.sqlite, and a folder that can be written to")
    is_same = "the same as" if graph.digest() == _DIGEST else "NOT the same as"
    print(f"{graph}: {is_same} the graph of the published records")
