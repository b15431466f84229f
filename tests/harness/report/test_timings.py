import io

from rich.console import Console

from hopbench.report.timings import fastest_sentence, show_timings
from support.results import result


def shown(cells):
    out = Console(file=io.StringIO(), width=40)
    show_timings(out, cells)
    return out.file.getvalue()


def test_a_wrong_cell_is_shown_with_its_ratio_and_never_recommended():
    text = shown([result([0.5, 0.5, 0.5], "wrong", backend="cheat"), result(), result([3, 3, 3], backend="slow")])
    (row,) = (line for line in text.splitlines() if line.startswith("loader") and "cheat" in line)
    assert row.split()[-3:] == ["0.500×", "(0.500–0.500)", "wrong"]
    assert "fastest correct loader is native with no workers on 1 thread; slow with" in text
    assert "  rerun:    hopbench run\n" in text


def test_unequal_work_gets_no_ratio_and_frontier_rules_get_their_own_tables():
    text = shown([result(), result(backend="other", edges=120), result(frontier="all")])
    assert "unequal work" in text
    assert "×" not in text
    assert text.count("tiny: fanouts 5,5") == 2


def test_a_difference_within_the_noise_is_called_so():
    cells = [result([1.0, 1.2, 0.9]), result([1.1, 1.0, 1.1], workers=2, start_method="fork")]
    assert fastest_sentence(cells).endswith("within the noise.")
    assert fastest_sentence([result([], "hung"), result([], "crashed")]) == "No loader configuration is correct here."


def test_users_text_stays_text():
    text = shown([result([], "failed", graph="[bold]:smile:\x1b[2J", backend="[/x]", reason="a\nb")])
    assert "[bold]:smile:\\x1b[2J" in text
    assert "[/x]" in text
    assert "\x1b" not in text


def test_training_under_different_torch_builds_says_so():
    def trained(backend, seconds, torch):
        figures = {"seconds_per_epoch": 8 * seconds, "waiting_share": 0.5, "proof": {"versions": {"torch": torch}}}
        return result([seconds] * 3, backend=backend, workload="training", **figures)

    assert "compare their waits" in fastest_sentence([trained("native", 1, "2.13"), trained("dgl", 3, "2.3")])
    assert "compare their waits" not in fastest_sentence([trained("native", 1, "2.3"), trained("dgl", 3, "2.3")])
