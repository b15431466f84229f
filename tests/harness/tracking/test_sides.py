"""Taking turns, and the entry point's protocol."""

import json
import os
from contextlib import nullcontext

import psutil
import pytest

from hopbench.schema.results import CheckResult, TimingResult
from hopbench.tracking.project import Project
from hopbench.tracking.sides import BrokenSideError, Side, take_turns
from hopbench.tracking.trees import Tree
from support.paths import ROOT
from support.results import result


class Scripted:
    """A side that asks for these turns."""

    def __init__(self, name, turns, log):
        self.entry, self.name, self.turns, self.log = self, name, list(turns), log

    def next_stop(self):
        return {"turn": self.turns[0]} if self.turns else {"done": True}

    def children_on(self, cpu):
        return nullcontext()

    def go_on(self):
        self.log.append(f"{self.name}{json.dumps(self.turns.pop(0))}")


@pytest.fixture
def side():
    with Side(Tree.in_place(Project.around(ROOT))) as side:
        yield side


def test_turns_alternate_and_stay_in_step_when_one_side_loses_a_cell():
    log = []
    turns = [[0, 0], [0, 1], [1, -1], [1, 0], None]
    take_turns([Scripted("A", turns, log), Scripted("B", [[0, 0], [0, 1], [1, 0], None], log)])
    assert " ".join(log) == "A[0, 0] B[0, 0] A[0, 1] B[0, 1] A[1, -1] B[1, 0] A[1, 0] Anull Bnull"


def test_a_result_that_cannot_be_read_is_blamed_on_its_side(side):
    side.entry.results = {0: result().to_json(), 1: result().to_json() | {"workers": "two"}}
    assert side.received(0, TimingResult) == result()
    for number, kind, message in (
        (0, CheckResult, "wrong kind"),
        (1, TimingResult, "field workers"),
        (2, TimingResult, "unanswered"),
    ):
        with pytest.raises(BrokenSideError, match=message) as raised:
            side.received(number, kind)
        assert raised.value.side is side


@pytest.mark.tracking
def test_a_caller_of_the_first_release_still_gets_yardsticks_and_a_round_stays_on_its_cpu(side):
    side.send({"do": "time", "cells": [{"backend": "native", "graph": "tiny"}], "rounds": 2, "seconds": 0.01})
    assert side.next_stop() == {"turn": [0, 0]}
    (child,) = psutil.Process(side.entry._process.pid).children()
    allowed = os.sched_getaffinity(0)
    with side.entry.children_on(max(allowed)):
        assert child.cpu_affinity() == [max(allowed)]
    assert set(child.cpu_affinity()) == allowed
    side.entry.go_on()
    take_turns([side])
    timed = side.received(0, TimingResult)
    assert (timed.verdict, len(timed.yardsticks)) == ("ok", 2)
