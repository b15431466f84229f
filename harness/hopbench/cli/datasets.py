"""`hopbench datasets`."""

from typing import Annotated

import typer

from hopbench.cli.options import option
from hopsampler.errors import one_of

datasets = typer.Typer(help="List or download the public graphs that --graph takes by name.", no_args_is_help=True)


@datasets.command("list")
def list_datasets() -> None:
    """Show each graph's size and terms of use, and whether it has been downloaded.

    Example: hopbench datasets list
    """
    from hopbench.report.terminal import console, say, show_table
    from hopsampler.readers.datasets import DATASETS
    from hopsampler.system.limits import format_bytes

    headers = ["name", "nodes", "edges", "download", "fanouts", "reverse edges", "terms", "downloaded"]
    rows = [
        [
            dataset.name,
            f"{dataset.num_nodes:,}",
            f"{dataset.num_edges:,}",
            format_bytes(dataset.megabytes * 10**6),
            ",".join(map(str, dataset.fanouts)),
            "added" if dataset.adds_reverse_edges else "no",
            dataset.terms,
            "yes" if dataset.folder.is_dir() else "no",
        ]
        for dataset in DATASETS.values()
    ]
    out = console()
    show_table(out, headers, rows, left=("name", "fanouts", "reverse edges", "terms", "downloaded"))
    say(out, "Sizes are approximate. The full terms are at ogb.stanford.edu and snap.stanford.edu/data.", "dim")


@datasets.command()
def get(
    name: Annotated[str, typer.Argument(help="A name from `hopbench datasets list`.", show_default=False)],
    yes: Annotated[bool, option("--yes", "Do not ask before a large download.")] = False,
) -> None:
    """Download a graph into the cache, and print its path.

    Example: hopbench datasets get ogbn-arxiv
    """
    from hopbench.report.progress import progress
    from hopbench.report.terminal import console, say
    from hopsampler.readers.datasets import DATASETS
    from hopsampler.readers.downloads import fetch

    with progress(console(stderr=True)):
        path = fetch(DATASETS[one_of("dataset", name, DATASETS)], is_confirmed=yes)
    say(console(), str(path))
