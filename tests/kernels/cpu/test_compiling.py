import shutil
from pathlib import Path

import hopkernels
from support.processes import python

GATHER = """
    import numpy as np
    from hopkernels.cpu.gather import gather_rows
    out = np.zeros(2, np.uint8)
    gather_rows(np.arange(4, dtype=np.uint8), 2, 2, np.array([1]), None, out, False)
    print(out.tolist())
"""


def test_the_cache_follows_edits_to_callees_and_survives_damage(tmp_path):
    copy, cache = tmp_path / "hopkernels", tmp_path / "cache"
    shutil.copytree(Path(hopkernels.__file__).parent, copy)

    def run():
        done = python(tmp_path, GATHER, HOPBENCH_CACHE=str(cache))
        return done.stdout.strip(), "compiling" in done.stderr

    assert run() == ("[2, 3]", True)
    assert run() == ("[2, 3]", False)
    (entry,) = cache.glob("kernels/*/*")
    entry.write_bytes(entry.read_bytes()[:-100])
    assert run() == ("[2, 3]", True)
    callee = copy / "cpu" / "intrinsics.py"
    callee.write_text(callee.read_text().replace("args[4], 1)", "_I64(1), 1)"))
    assert run() == ("[2, 0]", True)


def test_a_cache_that_cannot_be_written_is_only_a_notice(tmp_path):
    (tmp_path / "file").touch()
    done = python(tmp_path, GATHER, HOPBENCH_CACHE=str(tmp_path / "file" / "cache"))
    assert done.stdout.strip() == "[2, 3]"
    assert "set HOPBENCH_CACHE" in done.stderr


def test_no_kernel_indexes_out_of_bounds(tmp_path):
    code = """
        import itertools, numpy as np
        import hopbench as hb
        from hopsampler.graph.generators import with_random
        from hopsampler.sampling.buffer_pool import BufferPool
        from hopsampler.sampling.seeds import Seeds
        graph = hb.load_graph("mag-like", scale=0.001)
        hub = hb.Graph.from_edges(np.arange(70_000), np.zeros(70_000, int))
        graph, hub = (with_random(with_random(base, "time", 0), "weight", 0) for base in (graph, hub))
        timed = {"temporal": True, "window": 10**5 * 7, "weighted": True, "exclude": "reverse"}
        rules = [{}, {"subgraph": "bidirectional"}, timed, timed | {"subgraph": "induced"}]
        for fanouts, replace, rule in itertools.product([[0], [3, -1, 2], [5000, 0, 1]], [False, True], rules):
            for sampled, frontier in ((graph, "all"), (hub, "new")):
                sampler = hb.NeighborSampler(sampled, fanouts, replace, frontier, threads=2, **rule)
                for size in (0, 1, 8, 3) if len(rule) < 2 else (0, 1, 2):
                    seeds = Seeds([np.arange(size)] * len(sampled.node_types))
                    if "exclude" in rule:
                        ends = [ids[:size].astype(np.int64) for ids in sampled.edges(sampled.edge_types[0])]
                        seeds = Seeds(ends, 0, np.full(size, 10**5 * 9))
                    sampler.sample_packed(seeds, size, BufferPool())
        from hopkernels.cpu.fused import MAX_EDGES
        for fanout in range(MAX_EDGES, MAX_EDGES + 200, 8):  # about the most that the fused kernel has room for
            for edge_ids in (True, False):
                sampler = hb.NeighborSampler(hub, [fanout], edge_ids=edge_ids)
                for size in (0, 1, 1):
                    sampler.sample_packed(Seeds([np.arange(size)]), 0, BufferPool())
                sampler._kernels(False).draw_homogeneous(*hub.index(), np.arange(1), 0, BufferPool())
        print("done")
    """
    done = python(tmp_path, code, NUMBA_BOUNDSCHECK="1")
    assert done.stdout == "done\n", done.stderr


def test_a_processor_with_no_wide_vectors_draws_the_same(tmp_path):
    code = """
        import zlib, numpy as np
        import hopbench as hb
        from hopsampler.sampling.buffer_pool import BufferPool
        from hopsampler.sampling.seeds import Seeds
        sampler = hb.NeighborSampler(hb.load_graph("arxiv-like", scale=0.05), [25, 10, 5], features=False)
        drawn = sampler.sample_packed(Seeds([np.arange(300)]), 1, BufferPool()).drawn
        print(zlib.crc32(drawn.nodes), zlib.crc32(drawn.edges))
    """
    generic, native = python(tmp_path, code, NUMBA_CPU_NAME="generic"), python(tmp_path, code)
    assert generic.stdout == native.stdout != "", generic.stderr


def test_a_numba_whose_private_api_differs_compiles_instead(tmp_path):
    cache = str(tmp_path / "cache")
    python(tmp_path, GATHER, HOPBENCH_CACHE=cache)
    changed = "\n    from numba.core.compiler import CompileResult as Result\n    del Result._rebuild, Result._reduce"
    done = python(tmp_path, changed + GATHER, HOPBENCH_CACHE=cache)
    assert (done.stdout.strip(), "cannot cache its kernels under Numba" in done.stderr) == ("[2, 3]", True)
