import subprocess
import sys
from pathlib import Path

import hopbench as hb
from hopbench.supervisor.child_environment import packages_folder
from support.processes import only_these_packages, python


def test_importing_changes_nothing_and_help_loads_nothing_heavy(tmp_path):
    code = """
        import multiprocessing, os, sys, threading
        before = dict(os.environ)
        import hopbench.cli.main
        assert not {"numpy", "torch", "numba"} & set(sys.modules)
        from hopbench import *
        assert not {"torch", "numba", "pyarrow", "scipy", "psutil"} & set(sys.modules)
        assert (dict(os.environ), threading.active_count()) == (before, 1)
        assert multiprocessing.get_start_method(allow_none=True) is None
    """
    done = python(tmp_path, code)
    assert done.returncode == 0, done.stderr


def test_the_childs_code_needs_only_numpy_and_torch(tmp_path):
    only_these_packages(["numpy", "torch"], tmp_path)
    code = """if True:
        import importlib.util, torch
        import hopbench as hb, hopbench.timing.child
        import hopbench.backends.child, hopbench.conformance.child, hopbench.hazards.child
        assert not any(map(importlib.util.find_spec, ["numba", "pyarrow", "psutil", "scipy", "rich", "pydantic"]))
        graph = hb.Graph.from_edges([1], [0])
        batch = hb.Batch(*map(torch.tensor, ([0, 1], [1], [0], [0])), None, [1, 1], [1])
        print(hb.check_batch(hb.Graph.from_handle(graph.handle()), hb.Spec([1]), [0], batch))
        class Slow:
            graph, spec = graph, hb.Spec([1])
            def sample(self, seeds, key):
                return __import__("time").sleep(0.3)
        assert list(hb.Loader(Slow(), [0], num_workers=1, start_method="fork", timeout=None)) == [None]
    """
    environment = {"PYTHONPATH": f"{packages_folder()}:{tmp_path}"}
    done = subprocess.run([sys.executable, "-S", "-c", code], env=environment, capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
    assert sorted(path.name for path in packages_folder().iterdir()) == ["hopbench", "hopkernels", "hopsampler"]
    assert (packages_folder() / "hopbench").resolve() == Path(hb.__file__).resolve().parent
