"""Finding the first commit that is slower or wrong. Each candidate is judged against the good one, as in the gate."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from hopbench.schema.identity import identity_of
from hopbench.schema.results import CheckResult, TimingResult
from hopbench.tracking.comparison import Comparison
from hopbench.tracking.gate import Plan, Trial, built_side
from hopbench.tracking.git import Repository
from hopbench.tracking.paired_timing import Progress
from hopbench.tracking.sides import BrokenSideError, Side
from hopbench.tracking.slowdowns import THRESHOLD
from hopbench.tracking.trees import UnusableTreeError
from hopsampler.errors import InputError

# Called with a commit, and its comparison with the good one or the reason why it has none.
OnVerdict = Callable[[str, Comparison | str], None]


@dataclass(frozen=True)
class Bisection:
    first_bad: str | None  # None if the bad commit shows no regression
    comparison: Comparison  # of that commit with the good one
    skipped: list[str]  # commits before it that could not be judged, so that any of them may be the first


def require_range(repository: Repository, good: str, bad: str) -> None:
    if good == bad:
        raise InputError("GOOD and BAD are the same commit: name an earlier one as GOOD")
    if not repository.is_ancestor(good, bad):
        if repository.is_shallow:
            raise InputError("this shallow clone lacks the history between GOOD and BAD: run `git fetch --unshallow`")
        raise InputError("GOOD is not an ancestor of BAD: swap them, or name the commit that `git merge-base` gives")


def bisect(plan: Plan, good: str, bad: str, progress: Progress, on_verdict: OnVerdict) -> Bisection:
    """Only the cells and checks that are worse at `bad` are run on the commits between."""
    repository = plan.project.repository
    with built_side(plan, good, f"the good commit {good[:12]}") as good_side:
        with built_side(plan, bad, f"the bad commit {bad[:12]}") as bad_side:
            trial = Trial(plan, good_side, bad_side, progress)
            comparison = trial.run()
        on_verdict(bad, comparison)
        if comparison.judgement != "regression":
            return Bisection(None, comparison, [])
        tree = good_side.tree
        good_side.close()  # each candidate gets a fresh entry point, since a broken one leaves its partner waiting
        plan = _narrowed(plan, trial, comparison)

        goods = [good]
        skipped: set[str] = set()
        while untried := [commit for commit in repository.suspects(bad, goods) if commit not in {bad, *skipped}]:
            commit = untried[0]
            with Side(tree) as good_side:
                verdict = _judge(plan, good_side, commit, progress)
            on_verdict(commit, verdict)
            if isinstance(verdict, str) or verdict.judgement == "inconclusive":
                skipped.add(commit)
            elif verdict.judgement == "regression":
                bad, comparison = commit, verdict
            else:
                goods.append(commit)
    return Bisection(bad, comparison, [commit for commit in repository.suspects(bad, goods) if commit != bad])


def _narrowed(plan: Plan, trial: Trial, comparison: Comparison) -> Plan:
    regressions = [change for change in comparison.changes if change.is_regression]
    results = [change.result for change in regressions]
    checks = {result.check: plan.checks[result.check] for result in results if isinstance(result, CheckResult)}
    identities = dict.fromkeys(identity_of(result) for result in results if isinstance(result, TimingResult))
    cells = [trial.cells_by_identity[identity] for identity in identities]
    counts = any(change.is_count for change in regressions)
    # Clearing a commit of a small slowdown takes many processes, which a search for a large one can spare.
    slowdowns = [change.ratio.value - 1 for change in regressions if change.ratio and not change.is_count]
    threshold = max(plan.thresholds.time, min([THRESHOLD, *(slowdown / 3 for slowdown in slowdowns)]))
    return replace(plan, cells=cells, checks=checks, counts=counts, thresholds=replace(plan.thresholds, time=threshold))


def _judge(plan: Plan, good_side: Side, commit: str, progress: Progress) -> Comparison | str:
    try:
        with built_side(plan, commit, commit[:12]) as side:
            return Trial(plan, good_side, side, progress).run(stop_at_first_regression=True)
    except UnusableTreeError as error:
        if isinstance(error, BrokenSideError) and error.side is good_side:
            raise
        return str(error)
