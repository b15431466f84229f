"""Measuring cells in this process, which spares each the start of a child. It needs only what a child has."""

import json
import sys

from hopbench.running.measure import Measurement


def measured(cell, handle):
    """The reply to a cell's `check`, with that to one `time`."""
    measurement = Measurement(lambda: None)
    measurement.import_backend(cell["backend"], cell)
    measurement.set_up(handle)
    try:
        measurement.warm_up()
        return measurement.time(0) | measurement.check()
    finally:
        measurement.close()


def jobs(run):
    """(cell, graph handle) for each cell of a run that its backend can do. The run must be kept alive."""
    return [(vars(cell), run.trial(cell).graph.handle()) for cell in run.cells if not run._lacks(cell)]


if __name__ == "__main__":
    print(json.dumps([measured(*job) for job in json.load(sys.stdin)]))
