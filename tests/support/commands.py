import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HOPBENCH = [sys.executable, "-m", "hopbench"]
FAULTY = Path(__file__).with_name("faulty_backends.py")
BROKEN = Path(__file__).with_name("broken_samplers.py")
BRIEF = ["--rounds=2", "--seconds=0.05"]


def hopbench(*arguments, cwd, **options):
    return subprocess.run([*HOPBENCH, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, **options)


def cells_of(path):
    return json.loads(Path(path).read_text())["cells"]


def side_by_side(commands, folder):
    """The cells of all these commands, run two at a time."""

    def cells(number):
        done = hopbench(*commands[number], f"--out={number}.json", cwd=folder)
        assert done.returncode == 0, done.stderr
        return cells_of(folder / f"{number}.json")

    with ThreadPoolExecutor(2) as pool:
        return [cell for own in pool.map(cells, range(len(commands))) for cell in own]
