"""The search and its advice, on cells whose times are given. tests/harness/commands runs real ones."""

import io
from itertools import cycle

import pytest
from rich.console import Console

from hopbench.report.tuning import show_advice
from hopbench.tuning import search
from hopbench.tuning.advice import advise
from hopbench.tuning.problem import Problem
from hopsampler.system.resource_usage import Usage
from support.results import result


@pytest.fixture
def tuned(monkeypatch):
    """The advice and its text, on 16 cores, given each configuration's milliseconds per batch."""

    def tuned(milliseconds, is_wrong=lambda cell: False, cap=None, noise=(1,), growth=0, **flags):
        wobble = cycle(noise)

        class Scripted:
            def __init__(self, cell, *_):
                self.cell, self.samples, self.usage = cell, [], Usage(100 + 10 * cell.workers)

            launch = await_imports = start = begin_check = await_check = close = lambda self: None

            def time(self, seconds):
                self.usage = Usage(self.usage.memory + growth * bool(self.cell.workers))
                self.samples.append([milliseconds(self.cell) * next(wobble) / 1e3] * self.cell.batches)

            def result(self):
                return result(verdict="wrong" if is_wrong(self.cell) else "ok", known_defects=[])

        monkeypatch.setattr(search, "CellRunner", Scripted)
        monkeypatch.setattr(search, "compile_kernels", lambda *_: None)
        monkeypatch.setattr(search, "usable_cores", lambda: 16)
        problem = Problem({"graphs": ("tiny",), "backends": ("native",), "placements": ("cpu",), **flags})
        (found := search.Search(problem, 1e6, cap)).run(lambda *_: None, lambda _: None)
        show_advice(Console(file=(text := io.StringIO()), width=200), advice := advise(found))
        return advice.to_json(), text.getvalue()

    return tuned


def best_setup(advice):
    return tuple(advice["backends"][0][name] for name in ("workers", "start_method", "threads"))


def valley(cell):
    """Best with six forked workers."""
    return (
        (60 / max(1, cell.workers) + 1.7 * cell.workers) * (1 + (cell.start_method != "fork") / 2) * cell.threads**0.1
    )


def test_it_climbs_to_the_best_and_drops_losers_early(tuned):
    advice, text = tuned(valley)
    assert (best_setup(advice), len(advice["attempts"]) < 25) == ((6, "fork", 1), True)
    assert advice["backends"][0]["gain_over_defaults"]["value"] == pytest.approx(90 / 20.2)
    assert {attempt["rounds"] for attempt in advice["attempts"] if attempt["threads"] == 16} == {1}
    assert 'num_workers=6, start_method="fork"' in text


def test_the_fastest_loses_if_it_is_wrong_or_too_large(tuned):
    assert best_setup(tuned(valley, is_wrong=lambda cell: cell.start_method == "fork")[0]) == (6, "thread", 1)
    assert best_setup(tuned(valley, cap=145)[0]) == (4, "fork", 1)


def test_a_difference_within_the_noise_is_called_that(tuned):
    assert "within the noise" not in tuned(lambda cell: valley(cell) ** 8)[1]
    assert (
        "speed-up over its defaults is within the noise"
        in tuned(lambda cell: 10 - cell.workers / 50, noise=(1, 1.1, 0.9))[1]
    )


def test_beside_a_slow_model_it_takes_the_fewest_workers_that_keep_up(tuned):
    def beside(step):
        return lambda cell: max(step, 100 / cell.workers) if cell.workers else step + 100

    advice, text = tuned(beside(40), step_ms=40)
    assert (best_setup(advice), "more workers would not help" in text) == ((3, "thread", 1), True)
    advice, text = tuned(beside(2), step_ms=2)
    assert (best_setup(advice)[0], "the model still waits 4.25 ms" in text) == (16, True)


def test_a_winner_that_outgrows_the_cap_gives_way_to_one_that_was_checked(tuned):
    for cap in range(1100, 20_000, 1000):
        advice, _ = tuned(valley, cap=cap, growth=1000)
        assert (advice["best"], advice["backends"][0]["fate"] == "over the memory cap") == ("native", False)


def test_one_thread_is_tried_even_if_the_default_is_wrong(tuned):
    def flat(cell):
        return 30 if cell.workers or cell.threads > 1 else 10

    assert best_setup(tuned(flat, is_wrong=lambda cell: cell.defaults or cell.threads > 1)[0]) == (0, None, 1)
