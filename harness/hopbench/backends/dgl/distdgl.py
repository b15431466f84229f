"""The adapter for DistDGL. Every rank runs the server of one partition, and a trainer with its sampler workers.

DistDGL's clients listen on every interface, so it runs only in a network namespace that has nothing but loopback.
On one machine, it assumes that all trainers are next to the first server. So every trainer reads one partition through
shared memory and the others by RPC, which is the same proportion as with one machine per rank.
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

from hopbench.backends.base import Feed, Setup
from hopbench.backends.common.translation import PeerSeeds
from hopbench.backends.dgl.adapter import DglPeer, DglSampler
from hopbench.oracle.conversion.dgl import block_edges
from hopbench.oracle.conversion.layers import Layer
from hopbench.supervisor.namespaces import isolating
from hopsampler.errors import InputError
from hopsampler.graph.graph import Graph
from hopsampler.sampling.spec import Spec

_GRAPH_NAME = "graph"
_PORT = 30050
_SERVER_PROGRAM = "import dgl.distributed, os; dgl.distributed.initialize(os.environ['DGL_IP_CONFIG'])"
_LISTENING = "0A"  # the state of a listening socket in /proc/net/tcp


@dataclass(frozen=True)
class _Cluster:
    """This rank's connection to the servers."""

    graph: Any  # a `DistGraph`
    # DistDGL renumbers nodes and edges. These map its ids to the input's, by type alias.
    node_ids: dict[Any, Any]
    edge_ids: dict[Any, Any]
    server: subprocess.Popen[bytes]  # the one that this rank started


def _has_only_loopback() -> bool:
    from dgl.distributed.rpc_client import local_ip4_addr_list

    return set(local_ip4_addr_list()) == {"127.0.0.1"}


def _server_address(partition: int) -> str:
    return f"127.0.0.{partition + 1}"


def _is_listening(partition: int) -> bool:
    host = int.from_bytes(socket.inet_aton(_server_address(partition)), sys.byteorder)
    for line in Path("/proc/net/tcp").read_text().splitlines():
        _, local_address, _, state, *_ = line.split()
        if local_address == f"{host:08X}:{_PORT:04X}" and state == _LISTENING:
            return True
    return False


def _start_server(rank: int) -> subprocess.Popen[bytes]:
    """Start the server of this rank's partition, and wait until it listens."""
    launcher: Sequence[str] = []
    if rank:  # all servers give their shared memory the same names, so all but the first get a private /dev/shm
        shared_memory = os.statvfs("/dev/shm")
        launcher = isolating(shared_memory.f_blocks * shared_memory.f_frsize)
    environment = os.environ | {"DGL_ROLE": "server", "DGL_SERVER_ID": str(rank), "OMP_NUM_THREADS": "1"}
    server = subprocess.Popen([*launcher, sys.executable, "-c", _SERVER_PROGRAM], env=environment)
    while not _is_listening(rank):
        if (code := server.poll()) is not None:
            ending = f"terminated with signal {-code}" if code < 0 else f"exited with status {code}"
            raise RuntimeError(f"Caught SystemExit in a server:\nprocess {server.pid} {ending}")
        time.sleep(0.05)
    return server


class DistDglSampler(DglSampler):
    """A result is `(blocks, node data)`."""

    def gains_from_int32(self) -> bool:
        return False

    def bare(self, batches: Sequence[PeerSeeds]) -> Callable[[], Iterable[Any]]:
        raise InputError("distdgl has only a loader: use `hopbench run --partition hash`")

    def _connect(self) -> _Cluster:
        """Start the servers and connect. A process can do this only once, so its loaders share graph and workers."""
        import dgl
        import torch

        if not _has_only_loopback() or not torch.distributed.is_initialized():
            raise InputError("distdgl runs only in ranks on a private network: use `hopbench run --partition hash`")
        rank, world_size = torch.distributed.get_rank(), torch.distributed.get_world_size()
        from_rank_zero: list[Any] = [self._write_partitions(world_size) if rank == 0 else None]
        torch.distributed.broadcast_object_list(from_rank_zero)
        folder, node_ids, edge_ids = from_rank_zero[0]
        os.environ |= {
            "DGL_DIST_MODE": "distributed",
            "DGL_IP_CONFIG": f"{folder}/addresses",
            "DGL_CONF_PATH": f"{folder}/{_GRAPH_NAME}.json",
            "DGL_NUM_SERVER": "1",
            "DGL_NUM_SAMPLER": str(self.setup.workers),
            "DGL_NUM_CLIENT": str(world_size * (1 + self.setup.workers)),
        }
        server = _start_server(rank)
        torch.distributed.barrier()
        dgl.distributed.initialize(os.environ["DGL_IP_CONFIG"], num_worker_threads=self.setup.threads)
        graph = dgl.distributed.DistGraph(_GRAPH_NAME, part_config=os.environ["DGL_CONF_PATH"])
        return _Cluster(graph, node_ids, edge_ids, server)

    def _write_partitions(self, num_partitions: int) -> tuple[str, dict[Any, Any], dict[Any, Any]]:
        """Returns the folder that holds them, and the maps from DistDGL's node ids and edge ids to the input's."""
        import dgl

        folder = tempfile.mkdtemp()
        graph = self.heterograph()
        if not self.graph.typed:
            graph = dgl.graph(graph.edges(), num_nodes=graph.num_nodes())
        for node_type, data in zip(graph.ntypes, self.node_data().values(), strict=True):
            graph.nodes[node_type].data.update(data)
        node_ids, edge_ids = dgl.distributed.partition_graph(
            graph, _GRAPH_NAME, num_partitions, folder, part_method="random", return_mapping=True
        )
        addresses = [f"{_server_address(partition)} {_PORT}\n" for partition in range(num_partitions)]
        Path(folder, "addresses").write_text("".join(addresses))
        if not isinstance(node_ids, dict):
            node_ids = dict.fromkeys(self.node_aliases.values(), node_ids)
        if not isinstance(edge_ids, dict):
            edge_ids = dict.fromkeys(self.edge_aliases.values(), edge_ids)
        return folder, node_ids, edge_ids

    def loader(self, seeds: PeerSeeds) -> Iterable[Any]:
        import dgl

        assert isinstance(self.peer, DistDgl)
        if self.graph.typed and len(self.edge_aliases) < 2:
            raise InputError(
                "distdgl mistakes a heterogeneous graph with one edge type for a homogeneous one: use another backend"
            )
        arrays = [array for node_type in self.node_aliases for array in self.node_arrays(node_type).values()]
        if any(array.dtype.names for array in arrays):  # how arrays hold the dtypes that NumPy lacks
            raise InputError("distdgl's servers cannot put bfloat16 or float8 in shared memory: use float16")
        if self.peer.cluster is None:
            self.peer.cluster = self._connect()
        cluster = self._cluster = self.peer.cluster

        renumbered = {node_type: cluster.node_ids[node_type].argsort()[ids] for node_type, ids in seeds.ids.items()}
        inputs = renumbered if self.graph.typed else renumbered.popitem()[1]
        sampler = self._node_sampler(prefetch=False)
        loader = dgl.dataloading.DistNodeDataLoader(cluster.graph, inputs, sampler, batch_size=self.setup.batch_size)

        dist_types = self._dist_node_types()
        remote_data = {
            alias: {name: cluster.graph.nodes[dist_types[alias]].data[name] for name in self.node_arrays(node_type)}
            for node_type, alias in self.node_aliases.items()
        }
        return _FetchingLoader(loader, remote_data)

    def _dist_node_types(self) -> dict[str, str]:
        """The `DistGraph`'s name for every node type alias. They differ only in a homogeneous graph."""
        return dict(zip(self.node_aliases.values(), self._cluster.graph.ntypes, strict=True))

    def _layers(self, result: Any) -> tuple[list[Layer], dict[str, Any]]:
        self.peer.kernels.add("DistGraph.sample_neighbors")
        blocks, node_data = result
        return [self._layer(block) for block in reversed(blocks)], node_data

    def _layer(self, block: Any) -> Layer:
        """A block as a layer, with the input's ids in place of DistDGL's."""
        import dgl

        sources, destinations, edges = {}, {}, {}
        for node_alias, dist_type in self._dist_node_types().items():
            input_ids = self._cluster.node_ids[node_alias]
            sources[node_alias] = input_ids[block.srcnodes[dist_type].data[dgl.NID]]
            destinations[node_alias] = input_ids[block.dstnodes[dist_type].data[dgl.NID]]
        for edge_alias in self.edge_aliases.values():
            row, col, edge_ids = block_edges(block, edge_alias if self.graph.typed else block.canonical_etypes[0])
            edges[edge_alias] = (row, col, self._cluster.edge_ids[edge_alias][edge_ids])
        return Layer(sources, destinations, edges, edge_data={})


@dataclass(frozen=True)
class _FetchingLoader:
    """Pulls every batch's features from the servers in the trainer, as DGL's examples do."""

    loader: Iterable[Any]
    remote_data: dict[str, dict[str, Any]]  # `DistTensor`s, by node type and then by name

    def __iter__(self) -> Iterator[Any]:
        for input_nodes, _, blocks in self.loader:
            ids = input_nodes if isinstance(input_nodes, dict) else dict.fromkeys(self.remote_data, input_nodes)
            # Not kept in a variable, so that the consumer alone decides when a batch's features are freed.
            yield blocks, self._fetch(ids)

    def _fetch(self, ids: dict[str, Any]) -> dict[str, dict[str, Any]]:
        return {
            node_type: {name: tensor[ids[node_type]] for name, tensor in tensors.items()}
            for node_type, tensors in self.remote_data.items()
        }


class DistDgl(DglPeer):
    name = "distdgl"
    modules = ("dgl", "dgl.distributed")
    start_methods = ("spawn",)
    placements = ("cpu",)
    partitions = ("hash",)  # it really partitions at random, which cuts as many edges
    private_network = True
    shards = False
    sampler_class = DistDglSampler
    cluster: _Cluster | None = None

    def loader(self, graph: Graph, spec: Spec, seeds: Any, setup: Setup, seed_time: Any = None) -> Feed:
        return replace(super().loader(graph, spec, seeds, setup, seed_time), bytes_sent=self._bytes_sent)

    @staticmethod
    def _bytes_sent() -> int:
        """This rank's equal share of all the traffic on the private network, including TCP headers."""
        import torch

        interfaces = Path("/proc/net/dev").read_text().splitlines()
        (loopback,) = (line for line in interfaces if line.strip().startswith("lo:"))
        received_bytes = int(loopback.partition(":")[2].split()[0])
        return received_bytes // torch.distributed.get_world_size()

    def leave(self) -> None:
        import dgl

        if self.cluster is None:
            return
        cluster, self.cluster = self.cluster, None
        dgl.distributed.exit_client()
        with suppress(subprocess.TimeoutExpired):
            cluster.server.wait(10)
        cluster.server.kill()
