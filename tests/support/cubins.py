"""Compiles recorded launches for one architecture, with no GPU: `python cubins.py LAUNCHES.json 90`.

The arguments go through Triton's own binder, so the types and the specialisations are those of a real launch.
"""

import json
import sys
from importlib import import_module
from pathlib import Path

import torch
from triton.backends.compiler import GPUTarget
from triton.runtime import driver


class Target:
    """All that Triton asks of its driver before a launch."""

    def __init__(self, capability):
        self.get_current_target = lambda: GPUTarget("cuda", capability, 32)
        self.get_current_device = lambda: 0
        self.get_current_stream = lambda device: 0


def rebuilt(argument):
    """An integer, or a tensor from its dtype and its address modulo 16."""
    if isinstance(argument, int):
        return argument
    dtype = getattr(torch, argument[0])
    return torch.empty(32, dtype=dtype)[argument[1] // dtype.itemsize :]


if __name__ == "__main__":
    driver.set_active(Target(int(sys.argv[2])))
    built = {}
    for module, name, arguments in json.loads(Path(sys.argv[1]).read_text()):
        compiled = getattr(import_module(module), name).jitted.warmup(*map(rebuilt, arguments), grid=(1,))
        ptx = compiled.asm["ptx"].partition(".target ")[2].split()[0]
        built[compiled.hash] = {"name": name, "target": ptx, "is_cubin": compiled.asm["cubin"][:4] == b"\x7fELF"}
    print(json.dumps(list(built.values())))
