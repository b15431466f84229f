"""The compiler and the launch path, which the interpreter skips."""

import ast
import pkgutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch
import triton
import triton.language as tl

import hopbench as hb
import hopkernels.cuda
from hopkernels.cuda import launch, weighted
from hopkernels.cuda.launch import Kernel
from support.graphs import plain

pytestmark = pytest.mark.cuda

KERNELS = {
    kernel.name: kernel
    for module in pkgutil.iter_modules(hopkernels.cuda.__path__)
    for kernel in vars(import_module(f"hopkernels.cuda.{module.name}")).values()
    if isinstance(kernel, Kernel)
}
# Two parameters of one type for each kernel, which neither Triton nor CUDA would mind seeing swapped.
SWAPS = [
    ("plan_rows", "expanded", "counts"),
    ("plan_rows", "replace", "temporal"),
    ("mark_draws", "num_rows", "mark_bits"),
    ("pick_by_weight", "totals", "hole_totals"),
    ("expand_edges", "keys", "prepared"),
    ("expand_edges", "wide", "inserts_sources"),
    ("find_firsts", "keys", "table_values"),
    ("list_nodes", "counts", "next_counts"),
    ("find_holes", "row_starts", "edge_starts"),
    ("list_holes", "holes", "weights"),
    ("write_batch", "node_capacity", "owner_shift"),
    ("gather_words", "capacity", "width"),
    ("count_labor", "wide", "is_exact"),
    ("pick_labor", "edge_starts", "picks"),
    ("draw_walks", "length", "period"),
]


def compare_every_kernel_with_the_cpu():
    """Draws batches that reach every kernel, and every build of one. The graph is new, as a fault may damage it."""
    random = np.random.RandomState(0)
    src, dst = random.randint(400, size=3000), random.randint(8, size=3000) ** 2
    attrs = {f"of {size}": random.randint(256, size=(400, size), dtype=np.uint8) for size in (3, 6, 12, 24)}
    graph = hb.Graph.from_edges(src, dst, 400)
    graph = graph.with_attributes(weight=random.rand(3000), time=np.arange(3000), node_attrs=attrs)
    links = hb.Links(src[:6], dst[:6])
    for fanouts, rules, seeds, seed_time in [
        ([33, 2], {}, [0, 1, 4], None),
        ([weighted.MANY_DRAWS + 1], {"weighted": True}, [9], None),
        ([20, 2], {"weighted": True, "exclude": "self", "subgraph": "induced"}, links, [2500] * 6),
    ]:
        on_gpu = hb.NeighborSampler(graph, fanouts, placement="cuda-graph", **rules)
        for key in (0, 1, 2**64 - 1):
            assert plain(on_gpu.sample(seeds, key, seed_time)) == plain(on_gpu.to("cpu").sample(seeds, key, seed_time))
    for on_gpu in (
        hb.LaborSampler(graph, [5, 2], exact=True, placement="cuda-graph"),
        hb.RandomWalkSampler(graph, 4, p=0.5, q=2, placement="cuda-graph"),
    ):
        assert plain(on_gpu.sample([0, 1, 4])) == plain(on_gpu.to("cpu").sample([0, 1, 4]))


@pytest.mark.usefixtures("compiled", "sanitizer")
def test_every_kernel_is_compiled_once_and_matches_the_cpu():
    compare_every_kernel_with_the_cpu()
    builds = {name: {build.hash: build for build in kernel._compiled.values()} for name, kernel in KERNELS.items()}
    # Only the shape of the weighted tile, and the size of a gathered word, make other builds.
    expected = dict.fromkeys(KERNELS, 1) | {"pick_by_weight": 2, "gather_words": 4}
    assert {name: len(by_hash) for name, by_hash in builds.items()} == expected
    for name, by_hash in builds.items():
        for build in by_hash.values():
            assert build.asm["cubin"].startswith(b"\x7fELF")
            assert not any(build.src.attrs.values()), f"{name} was specialized on an argument's value or alignment"


def test_every_kernel_has_a_planted_fault():
    assert {name for name, _, _ in SWAPS} == set(KERNELS)


@pytest.mark.usefixtures("ptx_driver", "sanitizer")
@pytest.mark.parametrize(("name", "one", "other"), SWAPS)
def test_a_fault_in_the_order_of_arguments_is_caught(name, one, other, monkeypatch):
    in_order = KERNELS[name]._in_order
    monkeypatch.setattr(
        KERNELS[name],
        "_in_order",
        lambda arguments: in_order(arguments | {one: arguments[other], other: arguments[one]}),
    )
    with pytest.raises((AssertionError, RuntimeError), match=r"^assert |^Triton Error"):
        compare_every_kernel_with_the_cpu()


@pytest.mark.usefixtures("compiled")
@pytest.mark.parametrize(
    ("version", "is_direct"), [("3.6.0", True), ("3.7.1", True), ("3.8.0", False), ("3.60.0", False)]
)
def test_only_known_versions_of_triton_are_launched_directly(version, is_direct, monkeypatch):
    compare_every_kernel_with_the_cpu()  # compiling goes through the public call
    public_calls, run = [], triton.JITFunction.run

    def counted(function, *arguments, **options):
        public_calls.append(function)
        return run(function, *arguments, **options)

    monkeypatch.setattr(triton.JITFunction, "run", counted)
    monkeypatch.setattr(triton, "__version__", version)
    compare_every_kernel_with_the_cpu()
    assert set(public_calls) == (set() if is_direct else {kernel.jitted for kernel in KERNELS.values()})


def test_the_installed_triton_is_launched_directly():
    assert triton.__version__.startswith(launch.DIRECT_LAUNCH_VERSIONS)


def test_a_three_hop_batch_with_features_takes_fourteen_launches(tiny, ptx_driver):
    sampler = hb.NeighborSampler(tiny, [15, 10, 5], device="cuda")
    sampler.sample(range(64))
    ptx_driver.launches.clear()
    sampler.sample(range(64, 128))
    hop = ["plan_rows", "expand_edges", "find_firsts", "list_nodes"]
    assert [launched.kernel for launched in ptx_driver.launches] == [*hop * 3, "write_batch", "gather_words"]


def test_recorded_launches_stay_on_the_stream_of_their_batch(tiny, ptx_driver):
    sampler, streams = hb.NeighborSampler(tiny, [2], device="cuda"), [torch.cpu.Stream(), torch.cpu.Stream()]
    for stream in streams * 4:
        ptx_driver.launches.clear()
        with torch.cpu.stream(stream):
            sampler.sample([1, 2])
        assert {launched.stream for launched in ptx_driver.launches} == {id(stream)}


def test_a_kernel_refuses_arguments_that_it_would_pack_wrongly():
    def integer_first(count: tl.int64, values: tl.tensor, BLOCK: tl.constexpr): ...

    with pytest.raises(TypeError, match="pointers, then its integers"):
        Kernel(integer_first)
    names = KERNELS["mark_draws"].jitted.arg_names[:-1]
    with pytest.raises(TypeError, match="does not take all of"):
        KERNELS["mark_draws"].bind(1, **dict.fromkeys(names), misspelled=1)


def test_no_kernel_reads_a_constant_that_tritons_cache_would_overlook():
    functions = [
        node
        for path in Path(launch.__file__).parent.glob("*.py")
        for node in ast.parse(path.read_text()).body
        if {"Kernel", "device_function"} & set(map(ast.unparse, getattr(node, "decorator_list", [])))
    ]
    assert {function.name for function in functions} > set(KERNELS)
    attributes = [node for function in functions for node in ast.walk(function) if isinstance(node, ast.Attribute)]
    assert [ast.unparse(node) for node in attributes if node.attr.isupper()] == []
