"""`make test-hosts`: torchrun on two hosts, which are private network namespaces joined by a veth pair.

It needs `ip`, `unshare` and `nsenter`, and no root where user namespaces are allowed. Nothing outside them changes.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from hopbench.schema.record import Record

ADDRESSES = ("10.99.0.1", "10.99.0.2")
EXAMPLE = str(Path(__file__).resolve().parents[1] / "examples" / "ddp.py")
RUN = (
    "-m hopbench run --graph=arxiv-like@0.1 --graph=mag-like@0.01 --backend=native --level=loader "
    "--partition=replicated,hash --workers=1 --start-method=thread --batch-size=256 --rounds=2 "
    "--strict --out=hosts.json"
)


def create_hosts(resources: ExitStack) -> list[list[str]]:
    """For each host, the prefix that runs a command on it. This process is on the first."""
    second = resources.enter_context(subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE))
    while os.readlink(f"/proc/{second.pid}/ns/net") == os.readlink("/proc/self/ns/net"):
        time.sleep(0.01)  # if unshare fails, the link is gone and this raises
    subprocess.run(["ip", "link", "add", "wire", "type", "veth", "peer", "wire", "netns", str(second.pid)], check=True)
    hosts = [[], ["nsenter", f"--net=/proc/{second.pid}/ns/net"]]
    for host, address in zip(hosts, ADDRESSES, strict=True):
        for words in (f"address add {address}/24 dev wire", "link set wire up", "link set lo up"):
            subprocess.run([*host, "ip", *words.split()], check=True)
    return hosts


def torchrun(hosts: list[list[str]], folders: list[Path], *command: str) -> None:
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nnodes=2", f"--master-addr={ADDRESSES[0]}"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "wire", "TORCH_CPP_LOG_LEVEL": "ERROR"}
    nodes = [
        subprocess.Popen([*host, *launcher, f"--node-rank={rank}", *command], cwd=folder, env=environment)
        for rank, (host, folder) in enumerate(zip(hosts, folders, strict=True))
    ]
    try:
        while not all(node.poll() == 0 for node in nodes):
            if any(node.poll() for node in nodes):
                sys.exit(f"torchrun failed on: {' '.join(command)}")
            time.sleep(0.1)
    finally:
        for node in nodes:
            node.terminate()


def bytes_on_the_wire() -> int:
    (line,) = (line for line in Path("/proc/net/dev").read_text().splitlines() if line.strip().startswith("wire:"))
    counters = line.partition(":")[2].split()
    received, sent = int(counters[0]), int(counters[8])
    return received + sent


def check_record(folders: list[Path]) -> None:
    """Exit unless only the first host wrote a record, and its ranks exchanged their bytes over the link."""
    results = Record.load(folders[0] / "hosts.json").timings
    exchanged = sum((result.bytes_exchanged_per_batch or 0) * result.cell.batches for result in results)
    outcomes = [(result.verdict, len(result.rank_seconds_per_batch)) for result in results]
    if outcomes != [("ok", 2)] * 4 or any(folders[1].iterdir()) or not 0 < exchanged < bytes_on_the_wire():
        sys.exit(f"expected one record of four ok cells on two ranks, whose bytes crossed the wire, and got {outcomes}")


def main() -> None:
    if missing := [name for name in ("ip", "unshare", "nsenter") if not shutil.which(name)]:
        sys.exit(f"this needs {' and '.join(missing)}: install iproute2 and util-linux")
    # The first run notes its network namespace, and replaces itself with a run in a new one.
    network = os.readlink("/proc/self/ns/net")
    outer_network = os.environ.setdefault("HOPBENCH_OUTER_NETWORK", network)
    if network == outer_network:
        os.execvp("unshare", ["unshare", "--map-root-user", "--net", sys.executable, "-m", "tools.two_host_test"])
    with ExitStack() as resources:
        hosts = create_hosts(resources)
        folders = [Path(resources.enter_context(tempfile.TemporaryDirectory())) for _ in hosts]
        torchrun(hosts, folders, *RUN.split())
        check_record(folders)
        torchrun(hosts, folders, EXAMPLE, str(folders[0] / "parts"))
        print(f"Both hosts finished. The wire carried {bytes_on_the_wire() / 1e6:,.0f} MB.")


if __name__ == "__main__":
    main()
