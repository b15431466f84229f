"""`hopbench compile`: compiles the CPU kernels into the cache ahead of time."""

from typing import Annotated

import typer

from hopsampler.options import KERNEL_SETS


def compile_kernels(
    names: Annotated[
        list[str] | None,
        typer.Argument(help=f"Which to compile, of {', '.join(KERNEL_SETS)}. Default: all.", show_default=False),
    ] = None,
) -> None:
    """Compile the CPU kernels now, so that no first batch waits for that. Use it when you build a container image.

    Example: hopbench compile neighbor links
    """
    from hopbench.report.terminal import console, say
    from hopsampler.sampling.precompile import precompile

    out = console()
    folder = precompile(names or list(KERNEL_SETS), lambda name, seconds: say(out, f"{name}: {seconds:.1f} s"))
    say(out, f"The kernels are in {folder}.")
