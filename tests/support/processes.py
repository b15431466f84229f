import os
import subprocess
import sys
import textwrap
import time

import psutil

from hopbench.processes.tree import is_alive


def python(folder, code, *arguments, **environment):
    """Run `code` as a script of its own."""
    script = folder / "script.py"
    script.write_text(textwrap.dedent(code))
    return subprocess.run(
        [sys.executable, script, *map(str, arguments)], capture_output=True, text=True, env=os.environ | environment
    )


def eventually(condition, seconds=60):
    """Whether `condition()` comes true. The bound is a backstop, far above what any machine needs."""
    end = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > end:
            return False
        time.sleep(0.02)
    return True


def gone(pid):
    try:
        return not is_alive(psutil.Process(pid))
    except psutil.NoSuchProcess:
        return True
