"""Stored data keeps opening, whole, in every later release."""

import json
import os
import pickle
import shutil

import pytest

import hopbench as hb
from hopbench.schema.record import Record
from hopbench.tracking.history import load_history
from support import promises, rank_work
from support.commands import cells_of, hopbench
from support.processes import python
from support.ranks import Ranks


def test_stored_graphs_and_toml_descriptions(release, promised):
    assert {name: promises.digest(hb.load_graph(release / name)) for name in promised["graphs"]} == promised["graphs"]


def test_pickles_of_batches_specs_errors_and_stored_graphs(release, promised):
    data = (release / "values.pickle").read_bytes().replace(promises.FOLDER_MARK, os.fsencode(release))
    values = pickle.loads(data)
    assert {name: promises.digest(value) for name, value in values.items()} == promised["pickles"]
    assert type(values["batch"]) is hb.Batch


def test_a_pickle_opens_where_hopbench_has_not_been_imported(release, tmp_path):
    data = (release / "values.pickle").read_bytes().replace(promises.FOLDER_MARK, os.fsencode(release))
    (tmp_path / "values.pickle").write_bytes(data)
    done = python(
        tmp_path,
        "import pickle, sys; print(pickle.load(open(sys.argv[1], 'rb'))['batch'].key)",
        tmp_path / "values.pickle",
    )
    assert done.stdout == "3\n", done.stderr


def test_a_loader_resumes_with_the_same_batches(release, promised):
    loader = promises.shuffled_loader()
    loader.load_state_dict(json.loads((release / "loader-state.json").read_text()))
    assert promises.digest(list(loader)) == promised["rest of the epoch"]


def test_a_partition_gives_the_whole_graphs_batches(release):
    from_part, from_whole = (
        hb.NeighborSampler(graph, [3, 2], weighted=True).sample({"user": [1, 2]})
        for graph in (hb.load_graph(release / "parts-1"), promises.heterogeneous_graph())
    )
    assert promises.plain(from_part) == promises.plain(from_whole)


def test_two_ranks_open_their_parts(release, tmp_path):
    pytest.importorskip("torch", "2.3")
    rules, seeds = {"fanouts": [3, 2], "weighted": True}, {"user": range(8)}
    with Ranks(2, tmp_path) as ranks:
        found = ranks.run(rank_work.epochs, release / "parts-2", rules, seeds, {"batch_size": 4})
    whole = hb.Loader(hb.NeighborSampler(promises.heterogeneous_graph(), **rules), seeds, batch_size=4)
    assert found == [[[rank_work.checksums(batch)]] for batch in whole]


@pytest.mark.parametrize("name", ["run.json", "every-kind-of-cell.json"])
def test_a_record_is_saved_again_with_every_field_and_with_unknown_ones(release, name, tmp_path):
    def without_nulls(value):
        if isinstance(value, dict):
            return {key: without_nulls(item) for key, item in value.items() if item is not None}
        return [without_nulls(item) for item in value] if isinstance(value, list) else value

    def mark_every_object(value):
        for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
            mark_every_object(item)
        if isinstance(value, dict):
            value["from_a_later_release"] = "kept"

    stored = json.loads((release / name).read_text())
    mark_every_object(stored)
    (path := tmp_path / name).write_text(json.dumps(stored))
    Record.load(path).save(path)
    saved = json.loads(path.read_text())
    for old, new in zip(stored.pop("cells"), saved.pop("cells"), strict=True):
        assert without_nulls(old).items() <= without_nulls(new).items()
    assert saved == stored


def test_a_record_keeps_its_columns_in_pandas(release, promised):
    frame = hb.load_records(release / "every-kind-of-cell.json")
    cells = cells_of(release / "every-kind-of-cell.json")
    assert set(promised["frame columns"]) <= set(hb.load_records(release / "run.json", per="batch").columns)
    for column in set(promised["frame columns"]) & set(frame.columns) - {"fanouts", "read_flags"}:  # lists become text
        stored = {number: cell[column] for number, cell in enumerate(cells) if cell.get(column) is not None}
        assert {number: frame[column][number] for number in stored} == stored, column


def test_a_record_can_be_resumed_compared_and_published(release, tmp_path):
    stored = json.loads((release / "run.json").read_text())
    done = hopbench("run", f"--matrix={release / 'shop.toml'}", "--out=shop.json", cwd=tmp_path)
    assert {cell["verdict"] for cell in cells_of(tmp_path / "shop.json")} == {"ok"}, done.stderr
    this_machine = json.loads((tmp_path / "shop.json").read_text())["machine"]
    (tmp_path / "run.json").write_text(json.dumps(stored | {"machine": this_machine, "cells": stored["cells"][:1]}))
    shutil.copy(release / "every-kind-of-cell.json", tmp_path / "all.json")
    for command in ("run --resume --out=run.json", "compare all.json all.json", "report all.json --out=site"):
        done = hopbench(*command.split(), cwd=tmp_path)
        assert done.returncode == 0, done.stderr
    resumed = cells_of(tmp_path / "run.json")
    assert [cell["rerun"] for cell in resumed] == [cell["rerun"] for cell in stored["cells"]]
    assert resumed[0]["samples"] == stored["cells"][0]["samples"]


def test_the_asv_history_keeps_every_value(release):
    (path,) = (release / "asv").glob("*/*-*.json")
    stored = [
        value for row in json.loads(path.read_text())["results"].values() for value in row[0] or () if value == value
    ]
    series = load_history(release / "asv").series
    assert sorted(point.value for each in series for point in each.points.values()) == sorted(stored)
    assert stored
