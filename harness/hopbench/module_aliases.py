"""The modules that defined public names in earlier releases. Pickles and users' imports still name them."""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

# Each old module, relative to `hopbench`, with the module that defines its public names now.
ALIASES = {
    "checks.batch": "hopbench.oracle.batch",
    "checks.epoch": "hopbench.oracle.epoch",
    "checks.violation": "hopbench.oracle.violation",
    "errors": "hopsampler.errors",
    "graphs.arrays": "hopsampler.graph.arrays",  # programs that `hopbench tune` printed call its `as_tensor`
    "graphs.collection": "hopsampler.graph.graph",
    "graphs.graph": "hopsampler.graph.graph",
    "graphs.load": "hopsampler.readers.load",
    "graphs.partitioned": "hopsampler.graph.partitions.partitioned_graph",
    "loading.loader": "hopsampler.loading.loader",
    "partitioning.writing": "hopsampler.graph.partitions.writer",
    "pyg.links": "hopsampler.pyg.link_neighbor_loader",
    "pyg.nodes": "hopsampler.pyg.neighbor_loader",
    "records.frame": "hopbench.report.frame",
    "sampling.batch": "hopsampler.sampling.batch",
    "sampling.native": "hopsampler.sampling.neighbor",
    "sampling.seeds": "hopsampler.sampling.seeds",
    "sampling.spec": "hopsampler.sampling.spec",
    "sampling.whole": "hopsampler.sampling.graph_batcher",
}
OLD_PACKAGES = {name.partition(".")[0] for name in ALIASES if "." in name} - {"pyg"}


class _AliasImporter(MetaPathFinder, Loader):
    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        package, _, name = fullname.partition(".")
        if package == "hopbench" and (name in ALIASES or name in OLD_PACKAGES):
            return ModuleSpec(fullname, self, is_package=name in OLD_PACKAGES)
        return None

    def exec_module(self, module: ModuleType) -> None:
        old_name = module.__name__.removeprefix("hopbench.")
        if old_name in OLD_PACKAGES:
            vars(module)["__getattr__"] = partial(old_module, package=f"{old_name}.")
        else:
            names = vars(import_module(ALIASES[old_name]))
            vars(module).update({name: value for name, value in names.items() if not name.startswith("_")})


def old_module(name: str, package: str = "") -> ModuleType:
    """For attribute access with no import, as in `hb.errors.InputError`. Any other name raises AttributeError."""
    if package + name not in ALIASES and package + name not in OLD_PACKAGES:
        raise AttributeError(f"module {f'hopbench.{package}'.rstrip('.')!r} has no attribute {name!r}")
    return import_module(f"hopbench.{package}{name}")


def install() -> None:
    sys.meta_path.append(_AliasImporter())
