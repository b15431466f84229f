"""The CUDA kernels, in Triton. They draw exactly the same batches as the CPU kernels. Start reading at `sampler`.

Host code:
    sampler             `CudaSampler`, which draws whole batches
    sampler_config      what stays the same from batch to batch
    request             a batch's input, packed for one upload
    hop_launches        the sequence of launches for a batch, which is recorded and replayed
    bounds              upper bounds on a batch's sizes, which size those launches
    workspace           scratch memory that is reused from batch to batch
    device, index       the GPU, and the graph's index on it. These two do not need Triton

The steps of a hop, in order:
    excluded_edges      find the excluded edges, once per batch
    plan                find the frontier's rows, and count their edges
    expand              pick and read each edge
    uniform, weighted   how positions are picked within a row
    relabel             give the sources local ids

After the last hop:
    output              copy the batch out of scratch memory
    gather              copy its attribute rows
    bidirectional       add mirrored edges. The induced subgraph is one more hop, in `hop_launches`

Other algorithms:
    labor               LABOR's picks, in two more passes of a hop
    walk, node2vec      random walks, and their second-order steps

Building blocks:
    tables              the layout of the arrays that kernels pass to each other
    min_table           a dense or hash table that keeps the minimum for each key
    random_stream, search, launch, jit

A *program* is Triton's word for a thread block, and a *lane* is one element of a program's vectors. Within one launch,
programs share an address only by reading it, or through atomic operations whose result is the same in any order.
Anything else that one pass writes for another is read in a later launch.
"""
