"""The CPU kernels, in Numba. Start reading at `sampler`.

Python that drives the kernels:
    sampler             `CpuSampler`, which draws whole batches
    workspace           scratch memory that is reused from batch to batch
    thread_pool         helper threads
    partitioned         sampling a graph whose partitions are in several processes

The steps of a hop, in order:
    plan                find the frontier's rows, and cut them into blocks
    eligible_edges      narrow the rows by time and by exclusion
    expand              run the next three steps on each block, on one thread or several
    uniform, weighted   pick positions within the rows
    read_edges          read the picked edges from the index
    relabel             give their sources local ids

After the last hop:
    induced, bidirectional    the other kinds of subgraph
    gather, gather_mapped     copy the batch's attribute rows, from memory or from a file

The fused route:
    fused               all the small hops of a batch in one kernel call

Other algorithms:
    labor, labor_sampler        LABOR's picks, and the sampler that runs them before each hop
    walk, node2vec              random walks, and their second-order steps

Other kernels:
    negatives           negative links
    csc                 the offsets of a hop's edges, for DGL's blocks
    collate             batches of small graphs
    partition_routing   the extra passes that `partitioned` needs
    string_interner     numbering string ids, for the file readers
    memory_floor        a lower bound on the time of any sampler

Building blocks:
    tables              the record types that kernels pass to each other
    random_stream, search, simd, intrinsics
    jit, second_core    compiling and caching kernels

The threads are Python threads that call functions which release the GIL, because OpenMP and Numba's own thread pools do
not survive a fork.

Two conventions hold in all kernels. An index is often written `np.uint64(i)`, which spares Numba's check for a negative
index. And kernels take long lists of positional arguments, because passing a tuple from Python to Numba takes longer.
"""
