"""Puts the checkout's packages on the path, for this process and those that it starts, before they are imported."""

import os
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

if __name__ == "__main__":
    sources = [str(ROOT / part) for part in ("harness", "sampler", "kernels")]
    sys.path[:0] = sources
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*sources, os.environ.get("PYTHONPATH")]))
    # Every stage, and every worker of the tests, shares the compiled kernels and the generated graphs.
    os.environ.setdefault("HOPBENCH_CACHE", str(ROOT / "build" / "cache"))
    os.environ.setdefault("TRITON_CACHE_DIR", str(ROOT / "build" / "cache" / "triton"))

    from tools.gpu.command import main

    sys.exit(main())
