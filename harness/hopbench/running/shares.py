"""A cell's figures from those of its ranks. With one rank, they are that rank's."""

from collections.abc import Sequence
from typing import Any

from hopbench.processes.channel import Message


def slowest_round(replies: Sequence[Message]) -> tuple[list[float], float]:
    """A round's waits, and their part that was not training. A round lasts as long as its slowest rank does.

    Its waits are scaled by that rank's share of the batches, so their mean is the round's time over all its batches.
    """
    slowest = max(replies, key=lambda reply: sum(reply["samples"]))
    share = len(slowest["samples"]) / sum(len(reply["samples"]) for reply in replies)
    return [share * wait for wait in slowest["samples"]], share * slowest["waited"]


def merged_checks(replies: Sequence[Message]) -> Message:
    """The proof is rank 0's, with the fewest threads that any started."""
    if len(replies) == 1:
        return replies[0]
    batches = sum(reply["batches_checked"] for reply in replies)
    threads = min(reply["proof"]["python_threads_started"] for reply in replies)
    return replies[0] | {
        "stray_device": min(filter(None, (reply["stray_device"] for reply in replies)), default=None),
        "edges_per_batch": sum(each["edges_per_batch"] * each["batches_checked"] for each in replies) / max(1, batches),
        "batches_checked": batches,
        "num_violations": sum(reply["num_violations"] for reply in replies),
        "violations": [f"{text} (rank {rank})" for rank, reply in enumerate(replies) for text in reply["violations"]],
        "proof": replies[0]["proof"] | {"python_threads_started": threads},
    }


def rank_fields(rounds: Sequence[Sequence[Message]]) -> dict[str, Any]:
    """From every rank's reply to every timed round."""
    by_rank = list(zip(*rounds, strict=True))
    seconds = [sum(sum(reply["samples"]) for reply in own) for own in by_rank]
    batches = [sum(len(reply["samples"]) for reply in own) for own in by_rank]
    return {
        "rank_seconds_per_batch": [total / count for total, count in zip(seconds, batches, strict=True)],
        "rank_rounds": [[sum(reply["samples"]) / len(reply["samples"]) for reply in own] for own in by_rank],
        "slowest_rank": seconds.index(max(seconds)),
        "slowest_rank_share": max(seconds) / sum(seconds),
        "bytes_exchanged_per_batch": sum(reply["bytes_sent"] for own in by_rank for reply in own) / sum(batches),
    }
