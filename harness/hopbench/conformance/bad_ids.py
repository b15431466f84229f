"""Bad ids: a seed that is no node gets an error from the bare sampler. A signal or a batch is a defect."""

from hopbench.backends.base import Setup
from hopbench.conformance.case import plain
from hopbench.conformance.subject import Subject, UnmetError

EXPECTED = "an error"


def refuses(subject: Subject, seed: int) -> None:
    """A seed that is out of range raises an error."""
    case = plain("1>0 2>0", [0], [2])
    list(subject.batches(case))  # a sampler that raises on any input must not pass
    bad = plain("1>0 2>0", [seed], [2])
    subject.announce(str(bad))
    try:
        # The result is not converted: only the backend's own error counts.
        setup = Setup(tuned=False, placement=subject.placement)
        list(subject.backend.bare(bad.graph, subject.spec(bad), [bad.given_seeds], setup).epoch())
    except Exception:
        return
    raise UnmetError(EXPECTED, "a batch")
