"""Describing this machine to asv, so that `asv run` asks no questions.

asv's default description would publish the host's name, and start a new history at each kernel update.
"""

import os
import re

from asv.machine import Machine, MachineCollection
from asv.util import UserError

from hopbench.schema.machine import describe_machine


def register_machine() -> None:
    """A machine that asv knows already is left as it is."""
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
        # If the file has only one entry, asv uses it for any host. That suits containers, whose names change.
        has_other_entries = os.path.exists(MachineCollection.get_machine_file_path())
        MachineCollection.save(host if has_other_entries else name, description)
