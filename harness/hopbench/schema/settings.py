"""The options of `hopbench run` that are not axes: they apply to the whole run."""

from hopbench.schema.cell import AXES
from hopbench.schema.options import Option

SETTINGS = (
    Option("--scale", "scale", float, "Multiply a built-in graph's nodes and edges by this.", panel="Graph"),
    Option("--floor", "floor", bool, "Also time the memory floor of native's sampler and loader.", default=False),
    Option(
        "--count",
        "count",
        bool,
        "Also count the instructions per batch under Valgrind, in cells with one thread and no workers.",
        default=False,
    ),
    Option("--rounds", "rounds", int, "Timed rounds per cell.", default=5, lowest=1, highest=1000),
    Option("--seconds", "seconds", float, "The time for all the rounds of one cell.", default=1.5, is_seconds=True),
    Option(
        "--deadline",
        "deadline",
        float,
        "Seconds with no batch and no CPU use that count as a hang. Default: 30.",
        is_seconds=True,
    ),
    Option(
        "--limit",
        "limit",
        float,
        "Seconds with no batch that count as a hang in any case. Default: 600.",
        is_seconds=True,
    ),
)
# Every option of a matrix, by its key.
OPTIONS = {option.key: option for option in (*(axis.option for axis in AXES.values()), *SETTINGS) if option}
