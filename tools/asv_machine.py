"""Describes this machine to asv, unless asv knows it, so that `asv run` asks no questions.

asv's own defaults name the host, and split the history at each kernel update. These do neither.
"""

import os
import re

from asv.machine import Machine, MachineCollection
from asv.util import UserError

from hopbench.records.machine import describe_machine

if __name__ == "__main__":
    host = Machine.get_unique_machine_name()
    try:
        MachineCollection.load(host)
    except UserError:
        machine = describe_machine()
        name = "-".join(re.findall(r"[a-z0-9.]+", f"{machine['cpu']} x{machine['cores']:g}".lower()))
        description = {
            "machine": name,
            "os": "Linux",
            "arch": machine["architecture"],
            "cpu": machine["cpu"],
            "num_cpu": f"{machine['cores']:g}",
            "ram": f"{machine['memory_bytes'] / 2**30:.0f}GB",
        }
        # asv takes a file's only entry for any host, which suits containers, whose names change.
        MachineCollection.save(host if os.path.exists(MachineCollection.get_machine_file_path()) else name, description)
