import json
import subprocess
import sys
from pathlib import Path

HOPBENCH = [sys.executable, "-m", "hopbench"]
FAULTY = Path(__file__).with_name("faulty_backends.py")
BRIEF = ["--rounds=2", "--seconds=0.05"]


def hopbench(*arguments, cwd, **options):
    return subprocess.run([*HOPBENCH, *map(str, arguments)], capture_output=True, text=True, cwd=cwd, **options)


def cells_of(path):
    return json.loads(Path(path).read_text())["cells"]
