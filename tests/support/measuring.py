"""Measuring cells in this process, which spares each the start of a child. It needs only what a child has."""

import json
import sys

from hopbench.schema import messages
from hopbench.schema.cell import Cell
from hopbench.timing.measurement import Measurement


def measured(cell, handle):
    """The fields of the replies to one timed round and one check. `cell` is a cell's JSON."""
    measurement = Measurement(lambda: None)
    measurement.import_backend(messages.ImportBackend(cell["backend"], Cell(**cell)))
    measurement.build_feed(messages.BuildFeed(handle))
    try:
        measurement.warm_up(messages.WarmUp())
        return vars(measurement.time_round(messages.TimeRound(0))) | vars(
            measurement.check_epoch(messages.CheckEpoch())
        )
    finally:
        measurement.close_feed(messages.CloseFeed())


def jobs(run):
    """(cell, graph handle) for each cell of a run that its backend can do. The run must be kept alive."""
    return [(cell.to_json(), run.runner_of(cell).graph.handle()) for cell in run.cells if not run._lacks(cell)]


if __name__ == "__main__":
    print(json.dumps([measured(*job) for job in json.load(sys.stdin)]))
