from hopbench.report.comparison import markdown
from hopbench.schema.record import Record
from hopbench.tracking.comparison import compare
from support.results import MACHINE, result


def test_cells_that_differ_only_in_their_workload_are_told_apart():
    record = Record(MACHINE, [result(batch_size=4), result(batch_size=512)])
    text = markdown(compare(record, record), "old", "new")
    assert (text.count("batches of 4,"), text.count("batches of 512,")) == (1, 1)


def test_names_stay_text_in_markdown():
    name = "a|b`c\n<script>@all"
    old, new = (Record(MACHINE, [result([time] * 3, graph=name, rerun=name)]) for time in (1, 2))
    text = markdown(compare(old, new), "old", "new")
    assert "| **slower** | `` a¦b`c\\n<script>@all, frontier new" in text
    assert text.endswith("\n\n    a|b`c\\n<script>@all\n")
