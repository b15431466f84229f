"""A cell's metrics from the replies of its ranks. With one rank, they are that rank's."""

from collections.abc import Sequence
from dataclasses import replace

from hopbench.schema.messages import EpochChecked, RoundTimed
from hopbench.schema.results import TimingResult


def slowest_round(replies: Sequence[RoundTimed]) -> tuple[list[float], float]:
    """A round's waits, and the part of them that was not training. A round lasts as long as its slowest rank does.

    That rank's waits are scaled by its share of the batches, so their mean is the round's time over all batches.
    """
    slowest = max(replies, key=lambda reply: sum(reply.samples))
    share = len(slowest.samples) / sum(len(reply.samples) for reply in replies)
    return [share * wait for wait in slowest.samples], share * slowest.waited


def merged_checks(replies: Sequence[EpochChecked]) -> EpochChecked:
    """The proof is rank 0's, and the thread count is the lowest."""
    if len(replies) == 1:
        return replies[0]
    batches = sum(reply.batches_checked for reply in replies)

    def mean(field: str) -> float:
        return float(sum(getattr(reply, field) * reply.batches_checked for reply in replies) / max(1, batches))

    return replace(
        replies[0],
        edges_per_batch=mean("edges_per_batch"),
        edges_standard_error=mean("edges_standard_error") / len(replies) ** 0.5,
        nodes_per_batch=mean("nodes_per_batch"),
        bytes_per_batch=mean("bytes_per_batch"),
        batches_checked=batches,
        num_violations=sum(reply.num_violations for reply in replies),
        violations=[f"{text} (rank {rank})" for rank, reply in enumerate(replies) for text in reply.violations],
        stray_device=min(filter(None, (reply.stray_device for reply in replies)), default=None),
        threads_started=min(reply.threads_started for reply in replies),
    )


def with_rank_metrics(result: TimingResult, rounds: Sequence[Sequence[RoundTimed]]) -> TimingResult:
    """`rounds` has every rank's reply to every timed round."""
    by_rank = list(zip(*rounds, strict=True))
    seconds = [sum(sum(reply.samples) for reply in replies) for replies in by_rank]
    batches = [sum(len(reply.samples) for reply in replies) for replies in by_rank]
    return replace(
        result,
        rank_seconds_per_batch=[total / count for total, count in zip(seconds, batches, strict=True)],
        rank_rounds=[[sum(reply.samples) / len(reply.samples) for reply in replies] for replies in by_rank],
        slowest_rank=seconds.index(max(seconds)),
        slowest_rank_share=max(seconds) / sum(seconds),
        bytes_exchanged_per_batch=sum(reply.bytes_sent for replies in by_rank for reply in replies) / sum(batches),
    )
