"""DGL's backends, pinned environments and releases, and what `hopbench doctor` checks in an interpreter that has it."""

from hopbench.backends.framework import BuiltInBackend, Environment, Framework, Overlay, Release, drop_in_overlay

# Without this, importing DGL writes its choice of tensor library to the home folder.
IMPORT_VARIABLES = {"DGLBACKEND": "pytorch"}

_BACKENDS = ("dgl", "graphbolt")
_COMMON_SPECS = ("python 3.11.*", "numpy ==1.26.4", "torchdata ==0.7.1", "packaging")
_PINNED = Environment(
    "dgl",
    _BACKENDS,
    (*_COMMON_SPECS, "pytorch ==2.3.1 cpu_generic*", "dgl ==2.3.0 py311*"),
    dropped=("tensorflow",),
)
# GraphBolt loads a library that is named for one exact version of torch. No wheel on PyPI has it for torch 2.3.
# conda-forge built this one with torch 2.3.0 and declares it for any 2.3, so it only lacks the pinned torch's name.
_DGL_2_0 = Overlay(
    "dgl-2.0.0",
    _PINNED,
    _BACKENDS,
    "conda-forge",
    "dgl ==2.0.0 py311*",
    links=(("dgl/graphbolt/libgraphbolt_pytorch_2.3.1.so", "libgraphbolt_pytorch_2.3.0.so"),),
)

FRAMEWORK = Framework(
    name="dgl",
    title="DGL",
    backends=(
        BuiltInBackend(
            "dgl",
            "dgl.adapter:Dgl",
            summary="DGL's NeighborSampler and DataLoader",
            tuning="persistent workers, each with its own random seed; int32 ids where they are safe",
            template="dgl/program.py.jinja",
        ),
        BuiltInBackend(
            "graphbolt",
            "dgl.graphbolt:GraphBolt",
            summary="GraphBolt, the newer data loading pipeline in DGL",
            tuning="a random seed for each worker; int32 ids",
            template="dgl/graphbolt_program.py.jinja",
        ),
        BuiltInBackend(
            "distdgl",
            "dgl.distdgl:DistDgl",
            summary="DistDGL, DGL's loader for partitioned graphs",
            runs_by_default=False,
            partitioned_only=True,
            installed_with="dgl",
        ),
        BuiltInBackend(
            "hopbench.dgl",
            "dgl.drop_in:DropIn",
            summary="hopbench's drop-in replacement for DGL's loader",
            template="dgl/program.py.jinja",
            runs_by_default=False,
            is_drop_in=True,
            overlay=drop_in_overlay("hopbench.dgl", _PINNED),
        ),
    ),
    environments=(
        _PINNED,
        Environment(
            "dgl-cuda",
            _BACKENDS,
            (*_COMMON_SPECS, "pytorch ==2.3.1 cuda*", "dgl ==2.3.0 cuda*"),
            cuda=True,
            dropped=("tensorflow",),
        ),
    ),
    releases=(
        Release("1.0.4", Overlay("dgl-1.0.4", _PINNED, ("dgl",), "PyPI", "dgl==1.0.4")),
        Release("1.1.3", Overlay("dgl-1.1.3", _PINNED, ("dgl",), "PyPI", "dgl==1.1.3")),
        Release("2.0.0", _DGL_2_0),
        Release("2.3.0", _PINNED),
    ),
    packages={"dgl": ("dgl",), "dgl.graphbolt": ("dgl",)},
    import_variables=IMPORT_VARIABLES,
)
