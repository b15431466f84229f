import importlib.metadata
import os
import subprocess
import sys
import textwrap
import time
from contextlib import suppress

import psutil
from packaging.requirements import Requirement

from hopsampler.system.process_tree import is_alive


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


def kill_if_alive(process):
    """psutil sends nothing to another process that has since been given the same id."""
    with suppress(psutil.NoSuchProcess):
        process.kill()


def only_these_packages(names, folder):
    """Fill `folder` with links to these installed distributions, and to those that they cannot do without."""
    wanted = list(names)
    for name in wanted:
        distribution = importlib.metadata.distribution(name)
        for top in {file.parts[0] for file in distribution.files} - {"..", "__pycache__"}:
            if not (folder / top).exists():
                (folder / top).symlink_to(distribution.locate_file(top))
        needs = map(Requirement, distribution.requires or [])
        needs = [need.name for need in needs if not need.marker or need.marker.evaluate({"extra": ""})]
        wanted += [need for need in needs if need not in wanted]
