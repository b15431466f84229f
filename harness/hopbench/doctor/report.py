"""Runs all of the doctor's checks on this machine and one interpreter."""

from hopbench.doctor import machine, software
from hopbench.doctor.finding import Finding
from hopbench.doctor.loader_needs import LoaderNeeds
from hopbench.supervisor.child_process import Timeouts


def examine(python: str, workers: int, needs: LoaderNeeds | None) -> list[Finding]:
    here = machine.Machine.here()
    inventory = software.take_inventory(python, Timeouts())
    torch_threads = inventory.packages.get("torch", {}).get("threads")
    return [
        machine.shared_memory(here, needs),
        machine.descriptors(here, needs),
        machine.cpu_limit(here, workers, torch_threads),
        machine.memory(here, workers, needs),
        machine.affinity(here, workers),
        software.start_method(inventory),
        software.cuda(inventory, software.driver_version()),
        *software.versions(inventory),
    ]
