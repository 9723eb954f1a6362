import re
import subprocess
import sys
from dataclasses import replace

import pytest

from tests.matrix import sampled
from tests.plots.legibility import drawn_texts, flaws, words
from tests.plots.simulated import benchmarks, simulated
from xlalab import studies
from xlalab.errors import InputError
from xlalab.formats import read_text
from xlalab.formats.readers import registry
from xlalab.plots import ablation, overview, scorecard_figure, study_figure, style
from xlalab.plots.scales import ratio_labels
from xlalab.plots.spots import spots_of
from xlalab.plots.style import colour, colours, png
from xlalab.results import Results
from xlalab.results.compare_runs import side_by_side
from xlalab.results.facets import facets
from xlalab.results.records import Batch, Benchmark, Header, Metric, Note, Sample
from xlalab.studies.scorecard import Scorecard, finding, scorecard

SIZES = benchmarks("sort", "n", n=[1, 64, 128, 4096])
THREE = {"old": 1, "new": 0.8, "best": 0.002}
LONG = "a_rather_long_name_" * 8


def imported(values, metric="time", extra=()):
    records = [
        Sample(case.name, variant, metric, value * (1 + repeat / 100))
        for case in SIZES
        for variant, value in values.items()
        for repeat in range(5)
    ]
    return Results(Header("imported", tuple(values)), [*SIZES, *extra, *records])


KINDS = {
    "one curve": lambda: simulated(SIZES, THREE),
    "dense": lambda: simulated(benchmarks("f", n=range(1000, 300_000, 5000))),
    "from zero": lambda: simulated(benchmarks("f", n=[0, 1, 10, 1000])),
    "negative": lambda: simulated(benchmarks("f", shift=[-2.5, 0.0, 3.5])),
    "no parameters": lambda: simulated(benchmarks("alone")),
    "categories": lambda: simulated(benchmarks("f", op=["add", "exp", None], fused=[True, False])),
    "many curves": lambda: simulated(benchmarks("f", n=[1, 2, 4, 8, 16, 32], k=range(5), op=["a", "b"])),
    "many names": lambda: simulated([b for i in range(60) for b in benchmarks(f"BM_{i}")]),
    "families": lambda: simulated(SIZES + benchmarks("g", n=[1, 4]) + benchmarks("h")),
    "long names": lambda: simulated(
        benchmarks(LONG, **{LONG: [1, 2, 3]}) + benchmarks(LONG + "x"), {LONG: 1, LONG + "2": 3}, name=LONG
    ),
    "nine variants": lambda: simulated(SIZES, {f"variant {i}": 1 + i / 10 for i in range(9)}),
    "noisy": lambda: simulated(SIZES, noise=2),
    "skipped": lambda: simulated([], extra=[SIZES[0], Note("needs 8 GiB", SIZES[0].name, kind="skipped")]),
    "nothing": lambda: simulated([]),
    "laid over": lambda: side_by_side([simulated(SIZES), simulated(SIZES[1:], THREE)], ["now", "earlier"]),
    "one side": lambda: imported({"only": 1e-6}),
    "zeros": lambda: imported({"a": 0.0, "b": 0.0}, "allocs/op"),
    "rate": lambda: imported({"a": 1e9, "b": 3e9}, "speed", [Metric("speed", "B/s", higher_is_better=True)]),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("kind", "view"),
    [(kind, "overview") for kind in KINDS]
    + sampled([(kind, view) for kind in KINDS for view in ("curves", "ratio")], 4),
)
def test_no_label_overlaps_or_is_cut_off(kind, view):
    assert flaws(KINDS[kind]().plot(view=view)) == []


def points(axes, variant):
    return [
        (x, y) for line in axes.lines if line.get_color() == colour(variant) for x, y in line.get_xydata()
    ]


def test_curves_and_ratios_show_the_values_of_the_table():
    results = simulated(SIZES, {"old": 1, "new": 0.1})
    values, ratios = results.plot().axes
    rows = results.comparisons
    assert points(values, "old") == [(row.benchmark.params["n"], row.base_value) for row in rows]
    assert points(values, "new") == [(row.benchmark.params["n"], row.value) for row in rows]
    assert points(ratios, "new") == [(row.benchmark.params["n"], row.ratio) for row in rows]
    assert (values.get_xscale(), values.get_yscale()) == ("log", "log")
    band = ratios.collections[0].get_paths()[0].vertices[:, 1]
    assert set(band) == {end for row in rows for end in row.interval}


def test_time_per_element_divides_by_the_count_and_else_by_the_parameter():
    squares = [replace(case, elements=case.params["n"] ** 2) for case in SIZES]
    for cases, power, label in ((squares, 2, "per element"), (benchmarks("f", n=[2, 4]), 1, "time / n")):
        results = simulated(cases)
        (axes,) = results.plot(view="per element").axes
        expected = [row.value / row.benchmark.params["n"] ** power for row in results.comparisons]
        assert [y for _, y in points(axes, "new")] == pytest.approx(expected, abs=0)
        assert label in axes.get_title("left")


def test_a_heat_map_puts_each_ratio_in_its_cell():
    ratios = {"old": 1, "new": lambda case: 0.5 if case.params == {"n": 8, "op": "exp"} else 1.3}
    figure = simulated(benchmarks("f", n=[8, 2, 4], op=["add", "exp"]), ratios, noise=1e-6).plot(
        view="heat map"
    )
    cells = {text.get_position(): text.get_text() for text in figure.axes[0].texts}
    assert cells.pop((2, 1)) == "−50%"
    assert list(cells.values()) == ["+30%"] * 5
    assert flaws(figure) == []


def test_an_ablation_has_a_bar_for_each_variant():
    ratios = {"old": 1, "half of it": 0.9, "new": 0.8}
    figure = ablation(simulated(SIZES[:3], ratios, noise=1e-6))
    bars = sorted(figure.axes[0].patches, key=lambda bar: bar.get_y())
    assert [bar.get_width() for bar in bars] == pytest.approx(list(ratios.values()), rel=1e-4)
    assert flaws(figure) == []


def test_scattered_cases_are_listed_and_not_joined_by_a_line():
    cases = [
        Benchmark(f"c/{d}/{f}", "c", {"depth": d, "fan": f}) for d, f in [(0, 0), (2, 8), (4, 8), (1, 99)]
    ]
    assert [facet.x for facet in facets(cases)] == [None]
    assert [facet.x for facet in facets(benchmarks("c", depth=[1, 2], fan=[1, 2, 3]))] == ["fan"] * 2
    assert [facet.x for facet in facets(benchmarks("c", depth=[1, 2], fan=[1, 2, 3]), "depth")] == [
        "depth"
    ] * 3


def test_a_figure_says_what_it_leaves_out_and_where_its_figures_come_from():
    assert "40 of 60" in words(KINDS["many names"]().plot())
    assert "Skipped or failed: sort/1" in words(KINDS["skipped"]().plot())
    assert "Measured on Simulated CPU" in words(simulated(SIZES).plot())
    assert "earlier was measured on Simulated CPU" in words(KINDS["laid over"]().plot())
    assert "Imported samples" in words(KINDS["rate"]().plot())


def test_a_row_printed_as_not_significant_is_not_drawn_as_a_change():
    figure = read_text(studies.find("reachability").claim.table).plot(view="ratio")
    assert max(y for _, y in points(figure.axes[0], "new")) < 1.01
    assert "published as ~" in words(figure)


def test_changes_without_values_get_a_ratio_chart_alone():
    results = simulated(SIZES)
    results.comparisons = [replace(row, base_value=None, value=None) for row in results.comparisons]
    figure = results.plot()
    assert [axes.get_title("left") for axes in figure.axes] == ["change from old (lower is better)"]
    assert "Skipped" not in words(figure)


def test_a_chart_does_not_repeat_the_title():
    figure = simulated(benchmarks("f", n=[1, 2, 3], k=[1, 2]), name="f").plot(view="curves")
    assert [axes.get_title(loc="left").splitlines()[0] for axes in figure.axes] == ["k=1", "k=2"]


def test_a_metric_of_unknown_direction_is_not_called_better():
    assert "higher is better" in words(KINDS["rate"]().plot())
    unknown = imported({"a": 0.5, "b": 0.7}, "hits", [Metric("hits", "hits", direction_known=False)])
    assert "better" not in words(unknown.plot())


def test_names_stay_text():
    figure = simulated(benchmarks(r"$\nope$"), {"_a": 1, "$b^$": 2}, name="$_$").plot()
    assert png(figure).startswith(b"\x89PNG")
    assert len(figure.legends[0].texts) == 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"view": "pie"}, "choose from overview, curves"),
        ({"metric": "watts"}, "choose from time"),
        ({"family": "g"}, "choose from sort"),
        ({"x": "m"}, "choose from n"),
        ({"view": "heat map"}, "two parameters"),
    ],
)
def test_bad_options_name_the_choices(options, message):
    with pytest.raises(InputError, match=message):
        overview(simulated(SIZES), **options)


def simulated_run(study, grid=None):
    return simulated(study.experiment(grid).benchmarks(), THREE, metrics=study.metrics)


@pytest.mark.parametrize("name", studies.names())
def test_a_study_is_drawn_beside_its_claim(name):
    study = studies.find(name)
    figure = study_figure(study, simulated_run(study))
    assert ("published" if study.claim.table else "claimed, with no test") in words(figure)
    assert flaws(figure) == []


def real_run(study):
    cases, name = study.experiment().benchmarks(), f"{study.name}, XLA's releases"
    return simulated(cases, {"old": 1, "new": 1.4}, metrics=study.metrics, name=name)


@pytest.mark.parametrize("name", ["evaluator", "shapes"])
def test_a_study_is_drawn_beside_its_releases(name):
    study = studies.find(name)
    figure = study_figure(study, real_run(study))
    text = words(figure)
    assert {"published", "XLA's releases", "new"} <= dict(spots_of(figure).names).keys()
    assert study.releases.label in text
    assert "were measured with the quick preset on Simulated CPU, 4 cores." in text
    assert flaws(figure) == []
    theirs = [spot.row.ratio for spot in spots_of(figure).points if spot.beside == "XLA's releases"]
    assert theirs and theirs == pytest.approx([1.4] * len(theirs), rel=0.02)


def test_a_study_with_no_releases_says_so():
    assert "no pair of XLA's releases" in words(study_figure(studies.find("broadcast")))


def test_the_scorecard_s_figure_has_a_size_and_an_outcome_for_each_side():
    study = studies.find("memory")
    figure = scorecard_figure(Scorecard([finding(study, real_run(study))]))
    assert re.search(
        r"published -60.0% XLA's releases \+[34]\S+  opposite direction our model -", words(figure)
    )
    assert study.releases.label in words(figure)


def test_published_points_join_only_the_curve_that_they_belong_to():
    study = studies.find("reachability")
    graphs = next(parameter for parameter in study.parameters if hasattr(parameter, "choices"))
    for graph in graphs.choices[:2]:
        figure = study_figure(study, simulated_run(study, {"n": [100, 200], graphs.name: graph}))
        assert ("published" in words(figure)) == (graph == graphs.default)


def test_the_scorecard_has_a_line_for_every_published_row():
    card = scorecard({name: simulated_run(studies.find(name)) for name in studies.names()[1:]})
    figure = scorecard_figure(card)
    assert [len(axes.get_yticks()) for axes in figure.axes] == [
        len(found.model.scores) for found in card.findings
    ]
    assert flaws(figure) == []


def test_variants_of_one_figure_differ_in_colour():
    assert len(set(colours(["a", "b", "new", "c"]).values())) == 4
    run = simulated(benchmarks("f", n=[1, 2, 4]))
    lines = side_by_side([run, run], ["a", "b"]).plot().axes[0].lines
    assert [line.get_color() for line in lines[:2]] == [colour("old"), colour("new")]
    assert len({line.get_color() for line in lines}) == 4


def test_ratio_labels():
    def labels(*ratios):
        return list(map(ratio_labels(ratios, Metric("time", "s")), ratios))

    assert labels(1, 0.975, 0.5, 2) == ["0%", "−2.5%", "−50%", "+100%"]
    assert labels(1, 0.5, 3.14, 0.001) == ["same", "2× faster", "3.1× slower", "1,000× faster"]


def test_drawing_needs_no_pyplot_and_changes_no_setting():
    script = """
import sys, matplotlib
before = dict(dict.items(matplotlib.rcParams))
from tests.plots.simulated import benchmarks, simulated
assert "image/png" in simulated(benchmarks("f", n=[1, 2])).plot()._repr_mimebundle_()[0]
assert dict(dict.items(matplotlib.rcParams)) == before and "matplotlib.pyplot" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_a_significant_change_of_unknown_direction_is_drawn_where_it_lies():
    table = "name  old hits  new hits  delta\nA  100 ± 0%  150 ± 0%  +50.00%  (p=0.000 n=10+10)\n"
    figure = read_text(table).plot(view="ratio")
    assert "not significant" not in words(figure)
    assert list(figure.axes[0].lines[0].get_xdata()) == [1.5]


def test_a_heat_map_of_unknown_direction_shades_both_ways_alike():
    cases, hits = benchmarks("f", n=[1, 2], k=[1, 2]), Metric("hits", "hits", direction_known=False)
    new = {"old": 1, "new": lambda case: 2 if case.params["n"] == 1 else 0.5}
    figure = simulated(cases, new, noise=1e-9, metrics=["hits"], extra=[hits]).plot(view="heat map")
    (mesh,) = figure.axes[0].collections
    assert len({tuple(shade.round(2)) for shade in mesh.to_rgba(mesh.get_array().ravel())}) == 1
    assert "better" not in words(figure)


def with_shared_core(cases, shared):
    run = simulated(cases, {"old": 1, "new": 0.1})
    records = [
        replace(record, core_state="shared" if record.benchmark == shared.name else "quiet")
        if isinstance(record, Batch)
        else record
        for record in run.records
    ]
    return Results(run.header, records)


def rings(axes):
    return [tuple(line.get_xydata()[0]) for line in axes.lines if line.get_fillstyle() == "none"]


def test_the_points_of_a_shared_core_are_ringed_and_named_in_the_legend():
    run = with_shared_core(SIZES, SIZES[2])
    [row] = [row for row in run.comparisons if row.core == "shared"]
    figure = overview(run)
    values, ratios = figure.axes
    assert rings(values) == [(128, row.base_value), (128, row.value)]
    assert rings(ratios) == [(128, row.ratio)]
    assert "on a shared core" in words(figure)
    assert flaws(figure) == []
    quiet = overview(simulated(SIZES))
    assert not any(map(rings, quiet.axes))
    assert "shared" not in words(quiet)


def test_a_list_rings_its_shared_case_too():
    cases = benchmarks("sort", kind=["a", "b", "c"])
    run = with_shared_core(cases, cases[1])
    assert rings(overview(run, view="ratio").axes[0]) == [(run.comparisons[1].ratio, 1)]


@pytest.mark.parametrize(("tool", "has_interval"), [("timeit", True), ("criterion", True), ("asv", False)])
def test_a_caption_denies_intervals_only_where_none_is_drawn(tool, has_interval):
    pasted = read_text(registry.named(tool).example)
    assert bool(pasted.comparisons[0].interval) == has_interval
    assert ("no interval" in words(overview(pasted))) != has_interval


def test_lines_are_named_where_they_end_and_the_provenance_is_the_footer():
    figure = simulated(SIZES, {"old": 1, "twin": 1.001, "new": 0.8}).plot()
    texts = dict(reversed(drawn_texts(figure)))
    assert all(texts[name].x0 > figure.axes[0].bbox.x1 - 20 for name in ("old", "twin", "new"))
    [footer] = [box for text, box in texts.items() if "Measured on" in text]
    assert footer.y1 < figure.axes[0].bbox.y0
    assert flaws(figure) == []


@pytest.mark.parametrize(("new", "label"), [(0.8, "time per element"), (0.01, "time per call")])
def test_a_small_change_over_many_decades_is_drawn_per_element(new, label):
    results = simulated(SIZES, {"old": 1, "new": new})
    assert results.plot().axes[0].get_title("left") == label
    assert results.plot(view="curves").axes[0].get_title("left") == "time per call"


def test_published_and_released_figures_are_on_the_curves_only_when_asked_for():
    def charts_with_overlays(**options):
        figure = study_figure(studies.find("reachability"), **options)
        png(figure)
        return {spot.chart for spot in spots_of(figure).points if spot.beside}

    assert (charts_with_overlays(), charts_with_overlays(on_curves=True)) == ({1}, {0, 1})


def test_values_are_not_divided_by_a_size_below_zero():
    results = simulated(benchmarks("f", k=[-8.0, -2.0, 2.0, 8.0]), {"old": 1, "new": 1.0001}, noise=0.01)
    assert results.plot().axes[0].get_title("left") == "time per call"


def test_steps_judge_each_variant_against_the_one_before():
    ratios = {"old": 1, "new": 0.5, "same": 0.5, "best": 0.1}
    _, changes = simulated(SIZES, ratios, noise=1e-6).plot(view="steps").axes
    assert [y for _, y in points(changes, "best")] == pytest.approx([0.2] * 4, rel=1e-4)
    ladder = simulated(SIZES[:1], ratios, noise=1e-6).plot(view="steps")
    assert re.search(r":  2× faster .*:  no change .*:  5× faster", words(ladder))
    assert flaws(ladder) == []


def test_a_cell_answers_over_all_of_its_area():
    png(figure := simulated(benchmarks("f", n=[1, 2, 3], op=["a", "b"])).plot(view="heat map"))
    found = spots_of(figure)
    assert sum(spot.cell[2] * spot.cell[3] for spot in found.points) == pytest.approx(
        found.charts[0].box[2] * found.charts[0].box[3]
    )


def test_a_small_gain_beside_a_large_loss_has_a_tick_of_its_own():
    png(figure := simulated(SIZES, {"old": 1, "new": 0.8, "worse": 1.9}, noise=1e-4).plot())
    ticks = [text.get_text() for text in figure.axes[1].get_yticklabels()]
    assert {tick[0] for tick in ticks} == {"−", "0", "+"}, ticks


@pytest.mark.parametrize("values", [(900, 70_000), (9000, 30_000), (0, 30_000), (3e6, 9e10)])
def test_a_memory_axis_ticks_at_round_sizes(values):
    figure = imported(dict(zip("ab", values, strict=True)), "memory", [Metric("memory", "B")]).plot()
    png(figure)
    ticks = [text.get_text() for text in figure.axes[0].get_yticklabels()]
    assert len(ticks) > 1 and all(re.fullmatch(r"\d+ ([KMG]i)?B", tick) for tick in ticks), ticks


@pytest.mark.filterwarnings("error")
def test_a_name_that_the_usual_font_lacks_takes_another_font_or_is_spelled_out(monkeypatch):
    monkeypatch.setattr(style, "_other_fonts", {"序": None})
    figure = simulated(benchmarks("⌢", op=["序", "b"]), {"⌢": 1, "序": 2}).plot()
    assert "⌢/\\u5e8f" in words(figure)
    assert style._other_fonts["⌢"]
