import json

import pytest

from hopbench.schema import messages
from hopbench.schema.outcome import Diagnosis, Observations, Outcome
from hopbench.supervisor.child_process import Timeouts
from hopbench.supervisor.driver import ChildFailedError, ask_new_child
from support.results import CELL

DIAGNOSIS = Diagnosis(cause="segfault", explanation="why", evidence=Observations(waits=["a lock"]), fix="how")


@pytest.mark.parametrize(
    "message",
    [
        messages.ImportBackend("native", CELL, rank=1),
        messages.CheckJudged(Outcome(verdict="crashed", reason="\udcff", diagnosis=DIAGNOSIS), comparisons=3),
        [messages.RoundTimed([0.5, 1.5], 2.0, 0), None, messages.Done()],
    ],
)
def test_a_message_comes_through_json_unchanged(message):
    assert messages.decode(json.loads(json.dumps(messages.encode(message)))) == message


def test_an_interpreter_that_cannot_start_is_a_verdict(tmp_path):
    with pytest.raises(ChildFailedError, match="cannot start its process") as caught:
        ask_new_child(str(tmp_path / "python"), "hopbench.backends.child", messages.TryBackend("native"), Timeouts())
    assert caught.value.outcome.verdict == "failed"
