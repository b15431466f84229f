"""`hopbench info`, and bad input to any command."""

import json
import re

import pytest
import typer

from hopbench.cli.main import app
from hopbench.conformance.suite import GROUPS


def test_info(command, tmp_path):
    (tmp_path / "[red]a.csv").write_text("src,dst\n5,7\n6,7\n")
    code, out, _ = command("info", "[red]a.csv")
    assert (code, out.splitlines()[0]) == (0, "[red]a.csv: 3 nodes, 2 edges, 72 B")
    info = json.loads(command("info", "[red]a.csv", "--json")[1])
    assert (info["num_nodes"], info["num_edges"], info["node_types"][0]["without_in_edges"]) == (3, 2, 2)
    assert info["edge_types"][0]["in_degree"]["max"] == 2
    assert json.loads(command("info", "tiny", "--scale=0.5", "--json")[1])["num_nodes"] == 1000


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("info missing.csv", "no file or folder is at missing.csv"),
        ("info empty.csv", "empty.csv is empty"),
        ("info " + "x" * 300, "File name too long"),
        ("info tiny --scale -1", "scale must be"),
        ("info empty.csv --layout rows", "unknown --layout 'rows'"),
        ("info", "Missing argument"),
        ("walk", "No such command"),
        ("run --graph missing.csv", "no file or folder"),
        ("run --wrokers 2", "No such option"),
        ("check --placement gpu", "unknown --placement 'gpu'"),
        ("run --workers two", "--workers takes whole numbers"),
        ("run --workers -1", "--workers must be"),
        ("run --workers 1,,2", "empty value"),
        ("run --start-method spoon", "unknown --start-method 'spoon': use one of 'fork'"),
        ("run --backend nativ", "unknown backend 'nativ'"),
        ("run --backend mine.py:Mine", "no file is at mine.py"),
        ("run --placement moon", "unknown --placement"),
        ("run --level top", "unknown --level"),
        ("run --frontier old", "unknown --frontier"),
        ("run --fanouts 5,-2", "a fanout"),
        ("run --batch-size 0", "--batch-size must be"),
        ("run --batch-size big", "--batch-size"),
        ("run --deadline nan", "--deadline must be"),
        ("run --graph mag-like@0.001 --seed-type papers", "unknown node type 'papers'"),
        ("run --graph empty.csv --scale 2", "--scale is for built-in graphs"),
        ("run --graph tiny --out notes.txt", "is not a record, so it is left alone"),
        ("run --graph tiny --out notes.txt/a.json", "cannot write"),
        ("run --graph tiny --out .", "is not a record"),
        ("run --preset slow", "unknown --preset 'slow'"),
        ("run --graph tiny --seed-type paper", "--seed-type is for heterogeneous graphs"),
        ("run --graph tiny --layout edges", "--layout is for graphs in files"),
        ("run --graph tiny --step-ms -1", "--step-ms must be from 0"),
        ("run --matrix notes.txt", "is not valid TOML"),
        ("tune tiny --budget soon", "--budget must be above 0 and have a unit"),
        ("tune tiny --memory 8", "--memory must be above 0 and have a unit"),
        ("tune tiny --batch-size 0", "--batch-size must be"),
        ("tune tiny --src 1 --dst 2", "--src is for graphs in files"),
        ("partition molhiv-like@0.001 --parts 2 --out parts", "is not cut into parts"),
        ("check --backend nativ", "unknown backend 'nativ'"),
        ("check --check hub", "unknown check 'hub'"),
        ("check --limit 0", "--limit must be"),
        ("check --out notes.txt", "is not a record"),
        ("doctor --kill", "--kill is for a command"),
        ("doctor --graph tiny -- true", "--graph is for the report on the machine"),
        ("doctor --fanouts 5", "add --graph"),
        ("doctor --workers -1", "--workers must be"),
        ("doctor --graph tiny --fanouts a", "--fanouts takes whole numbers"),
        ("doctor --python absent", "no interpreter"),
        ("doctor --deadline 0 -- true", "above 0"),
        ("peers install tensorflow", "unknown peer 'tensorflow'"),
        ("peers remove ../..", "unknown peer"),
        ("run --resume", "found no record"),
        ("run --resume --out missing.json", "cannot read the record"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(command, tmp_path, arguments, message):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "notes.txt").write_text("mine")
    code, out, error = command(*arguments.split())
    lines = [line for line in error.splitlines() if not line.startswith("generating")]
    assert (code, out, len(lines)) == (2, "", 1)
    assert message in lines[0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["empty.csv", "notes.txt"]
    assert (tmp_path / "notes.txt").read_text() == "mine"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("worker = 2", "[run]: unknown key 'worker'"),
        ("strict = 1", "`strict` must be true or false"),
        ("rounds = [1, 2]", "`rounds` must be text or a number"),
        ("rounds = 1.5", "Invalid value for '--rounds'"),
        ("workers = [0, -1]", "--workers must be"),
    ],
)
def test_bad_saved_matrices(command, tmp_path, line, message):
    (tmp_path / "a.toml").write_text(f"[run]\ngraph = 'tiny'\n{line}")
    code, _, error = command("run", "--matrix", "a.toml")
    assert (code, message in error) == (2, True), error


def test_the_help_of_check_lists_every_group():
    (option,) = (each for each in typer.main.get_command(app).commands["check"].params if "--check" in each.opts)
    assert ", ".join(GROUPS) in option.help


def test_every_commands_help_has_an_example():
    def commands(group):
        for each in group.commands.values():
            yield from commands(each) if hasattr(each, "commands") else [each]

    helps = {each.name: each.help for each in commands(typer.main.get_command(app))}
    assert (len(helps), [name for name, text in helps.items() if not re.search(r"Examples?: hopbench", text)]) == (
        19,
        [],
    )
