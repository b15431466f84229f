"""Generates tables and dataset folders like those that users load."""

import numpy as np
import pandas as pd

# The flags that read `card_transactions` as a graph.
CARDS = ["--src=User", "--dst=Merchant Name", "--src-type=user", "--dst-type=merchant", "--undirected"]


def card_transactions(rows):
    """A table with TabFormer's columns. Merchants come in pairs whose ids a float cannot tell apart."""
    random = np.random.RandomState(0)
    merchants = (random.randint(-(2**63), 2**63 - 2, 150)[:, None] + [0, 1]).ravel()
    columns = {"User": (0, 200), "Card": (0, 4), "Year": (1995, 2020), "Month": (1, 13), "Day": (1, 29)}
    return pd.DataFrame(
        {
            **{name: random.randint(*span, rows) for name, span in columns.items()},
            "Time": [f"{minute // 60:02}:{minute % 60:02}" for minute in random.randint(1440, size=rows)],
            "Amount": [f"${cents / 100:.2f}" for cents in random.randint(50_000, size=rows)],
            "Use Chip": random.choice(["Swipe Transaction", "Online Transaction"], rows),
            "Merchant Name": random.choice(merchants, rows),
            "Merchant City": random.choice(["La Verne", "ONLINE"], rows),
            "Merchant State": random.choice(["CA", ""], rows),
            "Zip": random.choice([91750.0, np.nan], rows),
            "MCC": random.choice([5300, 5411], rows),
            "Errors?": random.choice(["", "", "Bad PIN,Insufficient Balance"], rows),
            "Is Fraud?": random.choice(["No", "Yes"], rows),
        }
    )


def write_ogb(folder, files):
    """Write every array as `raw/NAME.csv.gz`. Only a data frame gets a header."""
    for name, values in files.items():
        path = folder / "raw" / f"{name}.csv.gz"
        path.parent.mkdir(parents=True, exist_ok=True)
        pd.DataFrame(values).to_csv(path, header=isinstance(values, pd.DataFrame), index=False)
    return folder


def write_ondisk(folder, heterogeneous):
    """Write a GraphBolt OnDiskDataset, with edges as NumPy or CSV, and with node and edge features."""
    random = np.random.RandomState(0)
    np.save(folder / "buys.npy", np.stack([random.randint(7, size=20), random.randint(5, size=20)]))
    follows = random.randint(7, size=(2, 30))
    np.save(folder / "follows.npy", follows)
    np.savetxt(folder / "follows.csv", follows.T, "%d", ",")
    np.save(folder / "feat.npy", random.rand(8, 3).astype(np.float32))
    np.save(folder / "since.npy", random.randint(99, size=(30, 1)))
    user_type = follows_type = item_nodes = buys_edges = ""
    follows_file = "csv, path: follows.csv"
    if heterogeneous:
        user_type = "type: user, "
        follows_type = "type: 'user:follows:user', "
        item_nodes = ", {type: item, num: 5}"
        buys_edges = "- {type: 'user:buys:item', format: numpy, path: buys.npy}"
        follows_file = "numpy, path: follows.npy"  # under pandas 3, DGL fails on a heterogeneous graph's CSV
    (folder / "metadata.yaml").write_text(
        f"""dataset_name: shop
graph:
  nodes: [{{{user_type}num: 8}}{item_nodes}]
  edges:
  - {{{follows_type}format: {follows_file}}}
  {buys_edges}
feature_data:
- {{domain: node, {user_type}name: feat, format: numpy, path: feat.npy}}
- {{domain: edge, {follows_type}name: since, format: numpy, path: since.npy}}
"""
    )
    return folder
