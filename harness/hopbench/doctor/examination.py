"""The whole report on a machine and an interpreter."""

from hopbench.doctor import machine, software
from hopbench.doctor.finding import Finding
from hopbench.doctor.needs import Needs
from hopbench.processes.supervisor import Patience


def examine(python: str, workers: int, needs: Needs | None) -> list[Finding]:
    here, inventory = machine.Machine.here(), software.take_inventory(python, Patience())
    return [
        machine.shared_memory(here, needs),
        machine.descriptors(here, needs),
        machine.cpu_limit(here, workers, inventory.packages.get("torch", {}).get("threads")),
        machine.memory(here, workers, needs),
        machine.affinity(here, workers),
        software.start_method(inventory),
        software.cuda(inventory, software.driver_version()),
        *software.versions(inventory),
    ]
