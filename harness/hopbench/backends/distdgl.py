"""DistDGL: a server for each part, and a trainer with sampler workers in each rank.

Its clients listen on every interface, so it runs only in a network namespace that has nothing but loopback. On one
machine it takes all trainers to be beside the first server. So each reads one part through shared memory and the
others by RPC, which is the share that it would on as many machines.
"""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from hopbench.backends.dgl import DglFamily, DglSampler
from hopbench.backends.layers import Layer
from hopbench.backends.translation import Given
from hopbench.errors import InputError
from hopbench.processes.namespaces import isolating

_NAME, _PORT = "graph", 30050
_SERVE = "import dgl.distributed, os; dgl.distributed.initialize(os.environ['DGL_IP_CONFIG'])"


@dataclass(frozen=True)
class _Cluster:
    """DistDGL numbers nodes and edges anew. These give the input's ids for its own, by type."""

    graph: Any
    node_ids: dict[Any, Any]
    edge_ids: dict[Any, Any]
    servers: list[subprocess.Popen[bytes]]


def _addresses() -> set[str]:
    from dgl.distributed.rpc_client import local_ip4_addr_list

    return set(local_ip4_addr_list())


def _is_listening(part: int) -> bool:
    address = f"{int.from_bytes(socket.inet_aton(f'127.0.0.{part + 1}'), sys.byteorder):08X}:{_PORT:04X}"
    return any(line.split()[1::2][:2] == [address, "0A"] for line in Path("/proc/net/tcp").read_text().splitlines())


class DistDglSampler(DglSampler):
    def gains_from_int32(self) -> bool:
        return False

    def bare(self, batches: Sequence[Given]) -> Callable[[], Iterable[Any]]:
        raise InputError("distdgl has only a loader: use `hopbench run --partition hash`")

    def _connect(self) -> _Cluster:
        """A process can do this once, so its loaders share the graph and the workers."""
        import dgl
        import torch

        if _addresses() != {"127.0.0.1"} or not torch.distributed.is_initialized():
            raise InputError("distdgl runs only in ranks on a private network: use `hopbench run --partition hash`")
        rank, size = torch.distributed.get_rank(), torch.distributed.get_world_size()
        shared: list[Any] = [None if rank else self._partition(size)]
        torch.distributed.broadcast_object_list(shared)
        folder, node_ids, edge_ids = shared[0]
        os.environ |= {
            "DGL_DIST_MODE": "distributed",
            "DGL_IP_CONFIG": f"{folder}/addresses",
            "DGL_CONF_PATH": f"{folder}/{_NAME}.json",
            "DGL_NUM_SERVER": "1",
            "DGL_NUM_SAMPLER": str(self.setup.workers),
            "DGL_NUM_CLIENT": str(size * (1 + self.setup.workers)),
        }
        # Servers name their shared memory alike, as if each had a machine to itself.
        apart = isolating(os.statvfs("/dev/shm").f_blocks * os.statvfs("/dev/shm").f_frsize) if rank else []
        own = os.environ | {"DGL_ROLE": "server", "DGL_SERVER_ID": str(rank), "OMP_NUM_THREADS": "1"}
        server = subprocess.Popen([*apart, sys.executable, "-c", _SERVE], env=own)
        while not _is_listening(rank):
            if (code := server.poll()) is not None:
                ending = f"terminated with signal {-code}" if code < 0 else f"exited with status {code}"
                raise RuntimeError(f"Caught SystemExit in a server:\nprocess {server.pid} {ending}")
            time.sleep(0.05)
        torch.distributed.barrier()
        dgl.distributed.initialize(os.environ["DGL_IP_CONFIG"], num_worker_threads=self.setup.threads)
        return _Cluster(
            dgl.distributed.DistGraph(_NAME, part_config=os.environ["DGL_CONF_PATH"]), node_ids, edge_ids, [server]
        )

    def _partition(self, parts: int) -> tuple[str, dict[Any, Any], dict[Any, Any]]:
        import dgl

        folder, whole = tempfile.mkdtemp(), self.heterograph()
        if not self.graph.typed:
            whole = dgl.graph(whole.edges(), num_nodes=whole.num_nodes())
        for name, rows in zip(whole.ntypes, self.node_rows().values(), strict=True):
            whole.nodes[name].data.update(rows)
        ids = dgl.distributed.partition_graph(whole, _NAME, parts, folder, part_method="random", return_mapping=True)
        Path(folder, "addresses").write_text("".join(f"127.0.0.{part + 1} {_PORT}\n" for part in range(parts)))
        kinds = (self.node_names.values(), self.edge_names.values())
        nodes, edges = (
            own if isinstance(own, dict) else dict.fromkeys(names, own) for own, names in zip(ids, kinds, strict=True)
        )
        return folder, nodes, edges

    def loader(self, seeds: Given) -> Iterable[Any]:
        import dgl

        assert isinstance(self.peer, DistDgl)
        if self.graph.typed and len(self.edge_names) < 2:
            raise InputError(
                "distdgl takes a typed graph with one edge type for a homogeneous one: use another backend"
            )
        cluster = self._cluster = self.peer.cluster = self.peer.cluster or self._connect()
        ids = {name: cluster.node_ids[name].argsort()[own] for name, own in seeds.ids.items()}
        given = ids if self.graph.typed else ids.popitem()[1]
        sampler = self._node_sampler(prefetch=False)
        loader = dgl.dataloading.DistNodeDataLoader(cluster.graph, given, sampler, batch_size=self.setup.batch_size)
        stored = {
            theirs: {key: cluster.graph.nodes[own].data[key] for key in self.node_arrays(name)}
            for (name, theirs), own in zip(self.node_names.items(), cluster.graph.ntypes, strict=True)
        }
        return _Fetching(loader, stored)

    def _layers(self, result: Any) -> tuple[list[Layer], dict[str, Any]]:
        import dgl

        self.peer.kernels.add("DistGraph.sample_neighbors")
        (blocks, rows), cluster, layers = result, self._cluster, []
        for block in reversed(blocks):
            names = dict(zip(self.node_names.values(), cluster.graph.ntypes, strict=True))
            kinds = {kind: kind if self.graph.typed else block.canonical_etypes[0] for kind in self.fanouts}
            sources, destinations = (
                {name: cluster.node_ids[name][side[own].data[dgl.NID]] for name, own in names.items()}
                for side in (block.srcnodes, block.dstnodes)
            )
            edges = {}
            for kind, own in kinds.items():
                ends = block.edges(order="eid", etype=own)
                edges[kind] = (*ends, cluster.edge_ids[kind][block.edges[own].data.get(dgl.EID, ends[0][:0])])
            layers.append(Layer(sources, destinations, edges, {kind: {} for kind in kinds}))
        return layers, rows


@dataclass(frozen=True)
class _Fetching:
    """The trainer pulls each batch's features from the servers, as DGL's examples do."""

    loader: Iterable[Any]
    stored: dict[str, dict[str, Any]]

    def __iter__(self) -> Iterator[Any]:
        for nodes, _, blocks in self.loader:
            ids = nodes if isinstance(nodes, dict) else dict.fromkeys(self.stored, nodes)
            yield (
                blocks,
                {name: {key: rows[ids[name]] for key, rows in own.items()} for name, own in self.stored.items()},
            )


class DistDgl(DglFamily):
    name = "distdgl"
    modules = ("dgl", "dgl.distributed")
    start_methods = ("spawn",)
    placements = ("cpu",)
    partitions = ("hash",)  # its own is at random, which cuts as many edges
    private_network = True
    shards = False
    sampler_class = DistDglSampler
    cluster: _Cluster | None = None

    def loader(self, graph: Any, spec: Any, seeds: Any, setup: Any, seed_time: Any = None) -> Any:
        return replace(super().loader(graph, spec, seeds, setup, seed_time), bytes_sent=self._bytes_sent)

    @staticmethod
    def _bytes_sent() -> int:
        """This rank's share of all that its network has carried, TCP's headers included."""
        import torch

        (line,) = (line for line in Path("/proc/net/dev").read_text().splitlines() if line.strip().startswith("lo:"))
        return int(line.partition(":")[2].split()[0]) // torch.distributed.get_world_size()

    def leave(self) -> None:
        import dgl

        if cluster := self.cluster:
            self.cluster = None
            dgl.distributed.exit_client()
            for server in cluster.servers:
                with suppress(subprocess.TimeoutExpired):
                    server.wait(10)
                server.kill()
