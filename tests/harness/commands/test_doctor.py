"""`hopbench doctor` end to end: on this machine, and around programs that really crash and stall."""

import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hopbench.supervisor.namespaces import isolating
from support.commands import HOPBENCH, hopbench
from support.namespaces import skip_without_namespace
from support.processes import eventually, gone

pytestmark = pytest.mark.commands

FAULTY_SCRIPTS = Path(__file__).parents[2] / "support" / "faulty_scripts.py"


def doctor(*arguments, launcher=(), **options):
    return subprocess.run([*launcher, *HOPBENCH, "doctor", *map(str, arguments)], capture_output=True, **options)


def small_shared_memory():
    skip_without_namespace()
    return isolating(2 << 20)


def test_the_machine_is_held_against_a_graph():
    done = doctor("--graph=tiny", "--workers=64", "--json", "--strict", launcher=small_shared_memory())
    findings = {each["topic"]: each for each in json.loads(done.stdout)}
    assert {"descriptors", "CPU limit", "memory", "affinity", "start method", "CUDA", "versions"} < set(findings)
    assert (done.returncode, findings["shared memory"]["status"]) == (1, "problem")
    assert "of 2.1 MB is free" in findings["shared memory"]["detail"]


@pytest.mark.parametrize(
    ("name", "status", "texts"),
    [
        ("shared_memory", None, ["shared-memory: ", " of 2.1 MB"]),
        ("descriptors", None, ["descriptors: A process", " of 256"]),
        ("pickles_a_lambda", 1, ["unpicklable: ", "<lambda>"]),
        ("segfault", 1, ["segfault: ", "SIGSEGV", "in read_nowhere (faulty_scripts.py"]),
        ("deadlock", 137, ["deadlock: ", "(main) waits for a batch from", "waits for a lock, in fetch_under_lock"]),
    ],
)
def test_a_sick_script_gets_its_cause(name, status, texts):
    launcher = small_shared_memory() if name == "shared_memory" else ()
    # Where the fault strikes decides whether torch raises or hangs.
    done = doctor("--deadline=8", "--kill", "--", sys.executable, FAULTY_SCRIPTS, name, launcher=launcher, text=True)
    report = done.stderr.partition("hopbench doctor: ")[2]
    assert f"cause:    {texts[0]}" in report
    assert all(text in report for text in texts), report
    assert done.returncode in ([status] if status else [1, 137])


def test_it_is_quiet_on_a_healthy_script():
    done = doctor("--", sys.executable, "-Wignore", FAULTY_SCRIPTS, "healthy")
    assert (done.returncode, done.stdout, done.stderr) == (0, b"28\n", b"")


def test_input_output_and_status_pass_through_unchanged():
    data = bytes(range(256)) * 20_000
    done = doctor("sh", "-c", 'cat; printf %s "$0" >&2; exit 3', "--kill $HOME", input=data)
    assert (done.returncode, done.stdout == data) == (3, True)
    assert done.stderr.startswith(b"--kill $HOME\n\nhopbench doctor: the command exited with status 3\n")
    assert b"cause:    unknown" in done.stderr
    assert doctor("--", "sh", "-c", "kill -SEGV $$").returncode == 128 + signal.SIGSEGV


def test_a_terminal_stays_a_terminal_and_one_stream_keeps_its_order():
    code = "import os; [os.write(1 + n % 2, b'%d' % n) for n in range(10)]; print(os.isatty(1), os.isatty(2))"
    ours, theirs = pty.openpty()
    subprocess.run([*HOPBENCH, "doctor", "--", sys.executable, "-c", code], stdout=theirs, stderr=theirs, check=True)
    os.write(theirs, b"!")
    with open(ours, "rb", 0) as terminal, open(theirs):
        assert b"".join(iter(lambda: terminal.read(1), b"!")) == b"0123456789True True\r\n"


def test_a_stall_is_reported_once_and_nothing_is_killed_and_signals_go_on():
    code = "import os, signal, threading; signal.signal(15, lambda *_: os._exit(7)); print(os.getpid(), flush=True); "
    command = [*HOPBENCH, "doctor", "--deadline=0.5", "--", sys.executable, "-c", f"{code}threading.Event().wait()"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        pid = int(process.stdout.readline())
        assert any("left running" in line for line in process.stderr)
        assert not eventually(lambda: gone(pid), seconds=2)
        process.terminate()
        assert (process.wait(), process.stderr.read()) == (7, "")


def test_a_signal_to_the_whole_group_reaches_the_command_once():
    code = """if True:
        import os, signal
        signal.pthread_sigmask(signal.SIG_BLOCK, wanted := [signal.SIGUSR1, signal.SIGTERM])
        print(flush=True)
        while print(number := int(signal.sigwait(wanted)), flush=True) or number != 15: pass
    """
    command = [*HOPBENCH, "doctor", "--", sys.executable, "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGUSR1)
        assert process.stdout.readline() == b"10\n"
        process.terminate()
        assert (process.stdout.read(), process.wait()) == (b"15\n", 0)


def test_output_that_cannot_be_written_is_not_lost_in_silence():
    with open("/dev/full", "w") as full:
        done = subprocess.run([*HOPBENCH, "doctor", "--", "echo", "hi"], stdout=full, stderr=subprocess.PIPE)
    assert (done.returncode, b"No space left" in done.stderr) == (2, True)


def test_waiting_for_input_is_no_stall():
    command = [
        *HOPBENCH,
        "doctor",
        "--deadline=1",
        "--kill",
        "--",
        "sh",
        "-c",
        'echo ready; read -r line; echo "$line"',
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()
        assert not eventually(lambda: process.poll() is not None, seconds=3)
        assert process.communicate(b"yes\n")[0] == b"yes\n"


def test_a_process_that_outlives_the_command_can_still_print(tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    command = [*HOPBENCH, "doctor", "--", "sh", "-c", '(cat "$0"; echo late) &', gate]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stdin=subprocess.DEVNULL) as process:
        assert process.wait() == 0
        gate.write_text("")
        assert process.stdout.read() == b"late\n"


def test_a_program_that_does_not_exist_is_refused(tmp_path):
    done = hopbench("doctor", "--", "no-such-program", cwd=tmp_path)
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert "cannot run 'no-such-program'" in done.stderr
