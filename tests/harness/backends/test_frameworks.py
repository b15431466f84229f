"""What the frameworks' folders declare, and that each folder stands on its own."""

import graphlib
import subprocess
import sys
from pathlib import Path

import grimp
import pytest

from hopbench.backends import framework, registry
from hopbench.backends.environments import ENVIRONMENTS, PEERS, peer_of
from hopbench.backends.native import Native
from hopbench.schema.capabilities import PARTITIONS
from hopsampler.sampling import placement, spec
from support import half_precision

BACKENDS_FOLDER = Path(registry.__file__).parent


def test_the_registry_derives_its_lists_from_the_manifests():
    assert registry.USUAL == ("native", "pyg-lib", "torch-sparse", "dgl", "graphbolt")
    assert PEERS == ("pyg-lib", "torch-sparse", "dgl", "graphbolt")
    assert registry.PARTITIONED_ONLY == ("distdgl",)
    assert registry.FALLBACK_FOR == {"torch-sparse": "pyg-lib"}
    assert [peer_of(name) for name in ("distdgl", "graphbolt", "mine.py:Mine")] == ["dgl", "graphbolt", "mine.py:Mine"]


def test_every_manifest_is_registered_and_names_things_that_exist():
    assert len(list(BACKENDS_FOLDER.glob("*/manifest.py"))) == len(registry.FRAMEWORKS)
    for name, backend in registry.BUILT_IN.items():
        assert getattr(registry.backend_class(name), "name", name) == name
        assert backend.template is None or (BACKENDS_FOLDER / backend.template).is_file()


def test_installed_environments_stay_installed(monkeypatch):
    """A marker's name is a hash of the pins. Changing one makes every user install that environment again."""
    monkeypatch.setattr(framework, "cache_folder", lambda: Path("/cache"))
    assert {environment.name: environment.marker.name for environment in ENVIRONMENTS} == {
        "pyg": ".hopbench-873d08eaacb38d90",
        "dgl": ".hopbench-2b37a3a61c028b05",
        "pyg-cuda": ".hopbench-c4762f0982b6670a",
        "dgl-cuda": ".hopbench-db5b8a500e6ebc27",
        "old-torch": ".hopbench-7b23af6a808c525c",
    }


def test_importing_the_adapters_imports_no_framework():
    code = """if True:
        import sys
        from hopbench.backends.registry import BUILT_IN, FRAMEWORKS, backend_class
        assert "hopbench.backends.native.adapter" not in sys.modules
        for name in BUILT_IN:
            backend_class(name)
        print(sys.modules.keys() & {"torch", *(module for framework in FRAMEWORKS for module in framework.packages)})
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "set()\n", done.stderr


def test_no_import_cycle_among_the_backends():
    graph = grimp.build_graph("hopbench", cache_dir=None)
    modules = graph.find_descendants("hopbench.backends")
    imports = {module: graph.find_modules_directly_imported_by(module) & modules for module in modules}
    graphlib.TopologicalSorter(imports).prepare()  # raises CycleError


def test_native_declares_everything_that_it_implements():
    """If this fails, declare the new value in `Native` once it is implemented, or list it here as an exception."""
    assert set(spec.ABILITIES) - set(Native.abilities) == set()
    assert set(spec.ABILITIES) - set(Native.gpu_abilities) == {"whole"}
    assert set(placement.PLACEMENTS) == set(Native.placements)
    assert set(PARTITIONS) == set(Native.partitions)


def test_native_does_not_claim_a_new_value_by_default():
    code = """if True:
        from hopbench.schema import capabilities
        from hopsampler.sampling import placement, spec
        spec.ABILITIES["novel"] = "something novel"
        placement.PLACEMENTS["novel"] = placement.PLACEMENTS["cuda"]
        capabilities.PARTITIONS += ("novel",)
        from hopbench.backends.native import Native
        print("novel" in {*Native.abilities, *Native.gpu_abilities, *Native.placements, *Native.partitions})
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert done.stdout == "False\n", done.stderr


@pytest.mark.parametrize("backend", ["plain-torch", "torch-loader"])
def test_the_baselines_keep_half_precision_features(backend):
    done = subprocess.run([sys.executable, half_precision.__file__, backend], capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr
