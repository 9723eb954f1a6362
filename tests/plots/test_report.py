import base64
import re

from tests.results.made import results, samples, steady
from xlalab.plots.report import to_report
from xlalab.results.records import Note


def test_the_report_stands_alone_with_a_figure_for_each_metric():
    name = '"><script>$\\frac{$µ'
    sides = {"old": steady(2e-6), "new": steady(1e-6)}
    page = to_report(results(*samples(name, **sides), *samples(name, name, **sides), name=name))
    pictures = re.findall(r'src="data:image/png;base64,([^"]+)"', page)
    assert [base64.b64decode(picture)[:4] for picture in pictures] == [b"\x89PNG"] * 2
    assert page.count("src=") == 2
    assert page.isascii()
    assert not re.search(r"<script|<link|href=|url\(", page)
    assert "-50.0%" in page


def test_a_run_in_which_everything_failed_still_has_a_report():
    page = to_report(results(Note("new crashed", "BM", kind="failed")))
    assert "new crashed" in page
    assert "<img" not in page
