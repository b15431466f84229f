"""Random walks, with one lane per walk and one launch per batch. `hopkernels.walk_interface` has the method."""

import numpy as np
import torch
import triton.language as tl

from hopkernels import random_stream
from hopkernels.cuda.device import Device
from hopkernels.cuda.jit import program_lanes
from hopkernels.cuda.launch import Kernel
from hopkernels.cuda.node2vec import bias_step, propose
from hopkernels.cuda.random_stream import fork
from hopkernels.interface import Array
from hopkernels.walk_interface import WalkIndex, WalkRules

# A program takes as long as its slowest walk, so it has only one walk for each thread.
_WALKS_PER_PROGRAM = 128


class CudaWalker:
    """Draws walks on the calling thread's current stream. `index` holds int64 tensors that the GPU can read."""

    def __init__(self, rules: WalkRules, index: WalkIndex, device: Device) -> None:
        self._rules, self._index, self._device = rules, index, device
        self._first_rows, self._biases = (
            device.store(np.asarray(table, np.int64), pinned=False).view(torch.int64)
            for table in (rules.first_rows, rules.bias_table())
        )

    def draw(self, seeds: Array, key: int, out: object = None) -> torch.Tensor:
        """As `CpuWalker.draw`, but torch allocates the walks."""
        rules, index = self._rules, self._index
        state = np.array([random_stream.fork(key, random_stream.WALKS)], np.uint64).view(np.int64)
        request = self._device.send(torch.from_numpy(np.concatenate([state, seeds])))
        walks = torch.empty((len(seeds), 1 + rules.length), dtype=torch.int64, device=self._device.where)
        if len(seeds):
            draw_walks.bind(
                len(seeds),
                offsets=index.offsets,
                targets=index.targets,
                totals=index.offsets if index.totals is None else index.totals,
                first_rows=self._first_rows,
                biases=self._biases,
                request=request,
                walks=walks,
                num_walks=len(seeds),
                length=rules.length,
                period=len(rules.first_rows),
                weighted=int(index.totals is not None),
                is_biased=int(rules.is_biased),
                BLOCK=_WALKS_PER_PROGRAM,
            )()
        return walks


@Kernel
def draw_walks(
    offsets: tl.tensor,
    targets: tl.tensor,
    totals: tl.tensor,
    first_rows: tl.tensor,
    biases: tl.tensor,
    request: tl.tensor,
    walks: tl.tensor,
    num_walks: tl.int64,
    length: tl.int64,
    period: tl.int64,
    weighted: tl.int64,
    is_biased: tl.int64,
    BLOCK: tl.constexpr,
) -> None:
    """`request` holds the state of the batch's random stream, and then the seeds."""
    walk = program_lanes(BLOCK)
    in_range = walk < num_walks
    stream = fork(tl.load(request), walk)
    node = tl.load(request + 1 + walk, in_range, -1)
    output = walks + walk * (length + 1)
    tl.store(output, node, in_range)
    # If `previous` began as `node`, the compiler would take `previous = node` for no change, and not carry it.
    previous, previous_start, previous_degree = walk * 0, walk * 0, walk * 0
    step = length * 0
    while step < length:
        row = offsets + tl.load(first_rows + step % period) + node
        start = tl.load(row, node >= 0, 0)
        degree = tl.load(row + 1, node >= 0, 0) - start
        position = propose(totals, weighted, start, degree, stream, step)
        if (is_biased != 0) & (step > 0):
            position = bias_step(
                targets,
                totals,
                weighted,
                biases,
                fork(stream, step),
                position,
                start,
                degree,
                previous,
                previous_start,
                previous_degree,
            )
        previous, previous_start, previous_degree = node, start, degree
        node = tl.load(targets + position, degree > 0, -1)
        step += 1
        tl.store(output + step, node, in_range)
