"""From evidence to a cause. tests/harness/commands and tests/harness/peers provoke the real faults."""

import os
import re
import sys
from dataclasses import replace

import pytest

from hopbench.conformance.suite import CHECKS
from hopbench.hazards.case_runner import LEAK, LEFTOVERS, ORPHANS
from hopbench.oracle.causes import BY_GROUP, BY_RULE, cause_group
from hopbench.oracle.violation import RULES
from hopbench.recorded_outcome import diagnosis_of, for_the_record
from hopbench.schema.outcome import Outcome
from hopbench.schema.results import CheckResult
from hopbench.supervisor.blocked_processes import BlockedProcess
from hopbench.supervisor.child_process import Child, ChildLostError, Timeouts
from hopbench.supervisor.diagnosis import diagnose
from hopbench.supervisor.evidence import Evidence, Pressure
from hopbench.supervisor.known_causes import CAUSES
from support.paths import ROOT

PAGE = (ROOT / "docs" / "how-to" / "troubleshooting.md").read_text()


def traceback(error, file="multiprocessing/graphbolt/sampler.py"):
    return f'Traceback (most recent call last):\n  File "{file}", line 3, in <module>\n    go()\n{error}\n'


def cause(*errors, code=1, **more):
    return diagnose(Evidence("".join(map(traceback, errors)), code, **more)).cause


def test_every_cause_is_on_the_troubleshooting_page_and_every_rule_has_one():
    everything = [*CAUSES, *BY_RULE.values(), *BY_GROUP.values(), LEAK, LEFTOVERS, ORPHANS]
    assert [each.name for each in everything if f"`{each.name}`" not in PAGE and f"# {each.name}\n" not in PAGE] == []
    assert set(RULES) <= set(BY_RULE)
    groups = {cause_group(check.group, check.name) for check in CHECKS}
    assert groups - set(BY_GROUP) == {"structure", "subgraphs"}  # their checks break only rules


def test_each_message_in_the_pages_index_gets_the_cause_that_the_page_gives():
    rows = [line.split("|")[1:3] for line in PAGE.splitlines() if re.match(r"\| `\w*Error[^`]*` \|", line)]
    pairs = [(text.strip(" `"), links.split("(#")[1].split(")")[0]) for text, links in rows if links.count("(#") == 1]
    assert len(pairs) > 15
    assert [(text, cause(text)) for text, _ in pairs] == pairs


def test_no_space_is_shared_memory_only_where_a_semaphore_was_being_made():
    full = traceback("OSError: [Errno 28] No space left on device")
    found = [diagnose(Evidence(full.replace("go()", call), 1)).cause for call in ("_multiprocessing.SemLock(", "go()")]
    assert found == ["shared-memory", "unknown"]


def test_what_fits_nothing_is_unknown_and_keeps_its_evidence():
    found = diagnose(Evidence(traceback("KeyError: 'y'"), 1, pressure=Pressure(64, 32, 10, 1024, 0)))
    assert found.cause == "unknown"
    assert found.evidence.to_json() == {
        "exit_status": 1,
        "message": "KeyError: 'y'",
        "shared_bytes": 64,
        "free_shared_bytes": 32,
        "descriptors": 10,
        "descriptor_limit": 1024,
        "oom_kills": 0,
    }


def test_an_earlier_error_counts_only_if_the_last_is_its_echo():
    earlier = "OSError: [Errno 24] Too many open files"
    assert cause(earlier, "RuntimeError: DataLoader worker (pid(s) 7) exited unexpectedly") == "descriptors"
    assert cause(earlier, "KeyError: 'y'") == "unknown"
    assert cause(earlier, code=-11) == "segfault"
    assert cause(earlier, "AssertionError: no") == cause(f"{earlier}\ngoing on", code=2) == "unknown"


@pytest.mark.parametrize(
    "error",
    [
        "AttributeError: 'Tensor' object has no attribute 'items'",
        "RuntimeError: Expected all tensors to be on the same device",
        "TypeError: cannot pickle '_thread.lock' object",
        "AssertionError",
    ],
)
def test_an_ordinary_bug_is_not_taken_for_a_loaders(error):
    assert diagnose(Evidence(traceback(error, "model.py"), 1)).cause == "unknown"


def test_what_was_printed_long_before_does_not_hide_a_deadlock_in_one_rank():
    waits = ["ranks", "batch", "lock"]
    blocked_processes = [
        BlockedProcess(pid, 0, "main", wait, (2,) * (wait == "batch"), "") for pid, wait in enumerate(waits)
    ]
    output = traceback("RuntimeError: CUDA out of memory") + "UserWarning: undefined symbol"
    assert diagnose(Evidence(output, stall="idle", blocked_processes=blocked_processes)).cause == "deadlock"
    assert diagnose(Evidence("", stall="idle", blocked_processes=blocked_processes[:1])).cause == "uneven-ranks"


def test_colours_and_rank_prefixes_do_not_hide_an_error():
    lines = traceback("\x1b[35mValueError\x1b[0m: too many fds").splitlines()
    found = diagnose(Evidence("".join(f"[rank1]: {line}\r\n" for line in lines), 1))
    assert (found.cause, found.evidence.message) == ("forkserver-descriptors", "ValueError: too many fds")


@pytest.mark.parametrize(("free", "expected"), [(0, "shared-memory"), (64 << 20, "unknown")])
def test_torchs_guess_about_a_bus_error_needs_evidence(free, expected):
    error = "RuntimeError: DataLoader worker (pid 7) is killed by signal: Bus error. It is possible that dataloader's "
    assert cause(error + "workers are out of shared memory.", pressure=Pressure(64 << 20, free)) == expected


@pytest.mark.parametrize(("package", "expected"), [("torch_geometric", "shared-memory"), ("mine", "unknown")])
def test_the_stacks_of_workers_that_die_together_still_tell(package, expected):
    header, path = " (most recent call first):\n", f"/env/{package}/gather.py"
    crashes = (
        f"Fatal Python error: Bus error\n\nCurrent thread 0x01Current thread 0x{header}01  File {header}"
        f"""\n  File "{path}""{path}, line "690 in select, line \n690  File  in "select"""
    )
    assert cause(crashes=crashes, pressure=Pressure(64 << 20, 18 << 20)) == expected


@pytest.mark.parametrize(("kills", "expected"), [(1, "out-of-memory"), (0, "killed")])
def test_a_kill_is_put_down_to_memory_by_the_kernels_count(kills, expected):
    assert cause(code=-9, pressure=Pressure(oom_kills=kills)) == expected


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ({"verdict": "wrong", "reason": "future: batch 0: an edge"}, "ineligible-edges"),
        ({"verdict": "wrong", "reason": "", "expected": RULES["fanout"], "group": "weights"}, "wrong-count"),
        ({"verdict": "wrong", "reason": "", "expected": "a third", "group": "weights"}, "biased-draws"),
        ({"verdict": "crashed", "reason": "the process was killed by SIGSEGV", "group": "bad-ids"}, "unchecked-ids"),
        ({"verdict": "refused", "reason": "ValueError: too round"}, "refused"),
        ({"verdict": "hung", "reason": "the process tree neither delivered nor computed"}, "unknown"),
    ],
)
def test_a_cell_with_no_diagnosis_gets_one_from_what_it_says(cell, expected):
    stored = CheckResult(backend="native", check="hubs", **cell)
    assert diagnosis_of(stored).cause == expected
    assert diagnosis_of(replace(stored, verdict="skipped")) is None


PRELUDE = """
import fcntl, multiprocessing, os, signal, sys, threading, time
from hopbench.supervisor.channel import Channel
context = multiprocessing.get_context("fork")
def start(target):
    (process := context.Process(target=target)).start()
    Channel().reply({"pid": process.pid})
    return process
"""


@pytest.mark.parametrize(
    ("code", "expected", "sentence"),
    [
        ("lock = context.Lock(); lock.acquire(); start(lock.acquire).join()", "deadlock", "shares with {main}"),
        ("queue = context.Queue(); start(lambda: queue.put(bytes(10**6))).join()", "deadlock", "end of {child}"),
        ("pipe = os.pipe(); start(lambda: os.read(pipe[0], 1)).join()", "deadlock", "waits to read from {main}"),
        (
            "def lock(): fcntl.flock(os.open(sys.argv[1], os.O_RDONLY), fcntl.LOCK_EX)\nlock(); start(lock).join()",
            "deadlock",
            "a file's lock held by {main}",
        ),
        ("start(lambda: os.kill(os.getpid(), signal.SIGSTOP)).join()", "stopped", "{child} (fork worker) is stopped"),
        ("start(lambda: time.sleep(3600)).join()", "unknown", "{child} (fork worker) sleeps"),
        ("start(lambda: threading.Event().wait(3600)).join()", "unknown", "{child} (fork worker) waits for a lock"),
        ("start(lambda: threading.Thread(target=time.sleep, args=[3600]).start()).join()", "unknown", "its threads"),
        ("start(signal.pause).join()", "unknown", "{child} (fork worker) sleeps"),
    ],
    ids=["lock", "full-queue", "pipe", "file-lock", "stopped", "asleep", "timeout", "thread", "pause"],
)
def test_a_stall_says_who_waits_for_whom(tmp_path, code, expected, sentence):
    if not os.path.exists("/proc/self/syscall"):
        pytest.skip("this kernel does not show which system call a process is in")
    (script := tmp_path / "script.py").write_text(PRELUDE + code)
    with Child([sys.executable, str(script), str(script)], os.environ, Timeouts(deadline=60)) as child:
        pid = child.receive()["pid"]
        child._timeouts = Timeouts(deadline=0.5)
        with pytest.raises(ChildLostError) as caught:
            child.receive()
    found = diagnose(caught.value.evidence)
    assert found.cause == expected
    assert sentence.format(main=child.pid, child=pid) in "\n".join(found.evidence.waits)


@pytest.mark.parametrize(
    ("has_workers", "has_threads", "advice"),
    [(True, False, "in each worker"), (False, True, "on one thread"), (False, False, "Seed the framework once")],
)
def test_the_fix_for_a_shared_stream_follows_the_configuration(has_workers, has_threads, advice):
    outcome = Outcome(verdict="wrong", reason="stream: two batches drew the same edges")
    fix = for_the_record(outcome, has_workers=has_workers, has_threads=has_threads).diagnosis.fix
    assert (advice in fix, "worker" in fix) == (True, has_workers)
