"""Bad ids: the sampler raises an error for a seed that is out of range. Crashing or returning a batch is a defect."""

from hopbench.backends.base import Setup
from hopbench.conformance.case import homogeneous
from hopbench.conformance.context import CheckContext, CheckFailedError

EXPECTED = "an error"


def refuses(context: CheckContext, seed: int) -> None:
    """A seed that is out of range raises an error."""
    valid = homogeneous("1>0 2>0", [0], [2])
    list(context.batches(valid))  # a sampler that raises on every input must not pass
    invalid = homogeneous("1>0 2>0", [seed], [2])
    context.announce(context.describe(invalid))
    try:
        # The output is not converted to a `Batch`, because only an error from the backend itself counts.
        setup = Setup(tuned=False, placement=context.placement)
        feed = context.backend.bare(invalid.graph, context.spec(invalid), [invalid.seeds_argument], setup)
        list(feed.epoch())
    except Exception:
        return
    raise CheckFailedError(EXPECTED, "a batch")
