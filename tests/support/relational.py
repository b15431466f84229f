"""A small database in RelBench's layout."""

import numpy as np
import pandas as pd
import yaml

TABLES = {
    "users": {"pkey": "id", "time_col": None, "fkeys": {}},
    "orders": {"pkey": "id", "time_col": "at", "fkeys": {"user": "users", "referrer": "users"}},
}


def write_database(folder, tables=TABLES, **order_columns):
    orders = {
        "id": np.arange(4),
        "user": [2, 0, 0, 1],
        "referrer": [None, 2, 7, 1],
        "at": pd.to_datetime(["2020-01-01", "2020-01-02", "2020-01-03", "2020-01-04"]).as_unit("ns"),
    }
    (folder / "db").mkdir(parents=True)
    pd.DataFrame({"id": np.arange(3), "age": [20.0, 30, 40]}).to_parquet(folder / "db" / "users.parquet")
    pd.DataFrame(orders | order_columns).to_parquet(folder / "db" / "orders.parquet")
    manifest = {"name": "shop", "val_timestamp": "2021-01-01", "test_timestamp": "2022-01-01", "tables": tables}
    (folder / "manifest.yaml").write_text(yaml.safe_dump(manifest))
    task = folder / "tasks" / "churn"
    task.mkdir(parents=True)
    (task / "manifest.yaml").write_text("entity_table: users\nentity_col: who\ntime_col: when\n")
    pd.DataFrame({"who": [0, 0], "when": pd.to_datetime(["2020-01-02", "2020-01-03"])}).to_parquet(
        task / "train.parquet"
    )
    return folder
