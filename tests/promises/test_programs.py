"""Programs keep working: a release's names, arguments, flags and draws hold in every later one."""

from importlib import import_module

import pytest

from support import promises
from support.paths import ROOT
from support.processes import python

POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def broken_calls(old, new):
    """How a call that fitted the parameters `old` could fail, or mean something else, with `new`."""
    if old is None:
        return []
    if new is None:
        return ["it can no longer be called"]
    old_order, new_order = ([name for name, kind, _ in parameters if kind in POSITIONAL] for parameters in (old, new))
    problems = [] if new_order[: len(old_order)] == old_order else ["its positional parameters changed"]
    known = {name: default for name, _, default in old}
    now = {name: default for name, _, default in new}
    for name, kind, default in old:
        if kind.startswith("VAR_"):
            problems += [] if any(kind == own for _, own, _ in new) else [f"it lost {name}"]
        elif name not in now or default not in (None, now[name]):
            problems.append(f"{name} is gone, or has another default")
    required = [name for name, kind, default in new if default is None and not kind.startswith("VAR_")]
    return problems + [f"{name} is new and required" for name in required if name not in known]


def test_public_names_keep_their_members_and_arguments(promised):
    current, problems = promises.public_names(), []
    for name, old in promised["names"].items():
        assert set(old["bases"]) <= set(current[name]["bases"]), name
        for member, parameters in old["members"].items():
            members = current[name]["members"]
            found = broken_calls(parameters, members[member]) if member in members else ["it is gone"]
            problems += [f"{name}.{member}: {problem}" for problem in found]
    assert problems == []


@pytest.mark.parametrize(
    "new",
    [
        [["b", POSITIONAL[1], "1"], ["a", POSITIONAL[1], None]],
        [["a", POSITIONAL[1], None], ["b", POSITIONAL[1], "2"]],
        [["a", POSITIONAL[1], None], ["b", "KEYWORD_ONLY", "1"]],
        [["a", POSITIONAL[1], None], ["b", POSITIONAL[1], "1"], ["c", "KEYWORD_ONLY", None]],
        None,
    ],
)
def test_a_changed_signature_is_noticed(new):
    old = [["a", POSITIONAL[1], None], ["b", POSITIONAL[1], "1"]]
    assert broken_calls(old, new)
    assert not broken_calls(old, [*old, ["c", POSITIONAL[1], "0"]])


def test_public_names_can_be_imported_from_the_modules_that_defined_them(promised):
    for full_name, old in promised["names"].items():
        package, _, name = full_name.rpartition(".")
        assert getattr(import_module(old["module"]), name) is getattr(import_module(package), name)


def test_commands_keep_their_flags(promised):
    current = promises.commands()
    for command, flags in promised["commands"].items():
        assert {name: current[command].get(name) for name in flags} == flags, command
        assert not [name for name, flag in current[command].items() if flag["required"] and name not in flags]


def test_the_tracking_entry_point_keeps_its_protocol_and_every_name(promised):
    greeting = promises.tracking_greeting()
    assert greeting["protocol"] == promised["tracking"]["protocol"]
    assert set(promised["tracking"]["capabilities"]) - set(greeting["capabilities"]) == set()


def test_make_targets_remain(promised):
    assert set(promised["make targets"]) - set(promises.make_targets(ROOT)) == set()


def test_the_same_options_draw_the_same_batches(promised):
    current = promises.draws()
    assert {name: current[name] for name in promised["draws"]} == promised["draws"]


def test_old_modules_are_attributes_too_as_the_programs_that_tune_printed_expect(tmp_path):
    code = """
        import numpy, hopbench as hb
        print(hb.graphs.arrays.as_tensor(numpy.arange(2)), end=" ")
        print(hb.errors.InputError is hb.InputError, hasattr(hb.graphs, "x"))
    """
    done = python(tmp_path, code)
    assert done.stdout == "tensor([0, 1]) True False\n", done.stderr
