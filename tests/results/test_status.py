"""What a run says of its failures and of how far it came, in every output."""

import json

import pytest

import xlalab
from tests.measure.fakes import FakeProcessor, fake_run, planted
from xlalab.formats.writers.benchstat_text import to_benchstat
from xlalab.formats.writers.csv_table import to_csv
from xlalab.formats.writers.json_table import to_json
from xlalab.formats.writers.results_document import to_html, to_text
from xlalab.plots.figures import frame_of
from xlalab.results import Results
from xlalab.results.amounts import change_and_interval
from xlalab.results.compare_runs import side_by_side
from xlalab.results.notes import note, sentence
from xlalab.results.records import Benchmark, End, Finished, Note
from xlalab.studies.scorecard import finding, scorecard


@pytest.fixture(scope="module")
def mixed():
    run = fake_run(planted(0.5), FakeProcessor(lambda now, cpu: True))[0].execute()
    notes = [
        note("wrong_answer", "n=20", "new", reference="old", how="1 against 2"),
        note("no_memory", "n=30", needed=2**40, free=2**30),
    ]
    return Results(run.header, [*run.records, *notes])


@pytest.fixture(scope="module")
def stopped():
    run, bench = fake_run(planted(0.5), sizes=(1, 2, 3))
    return run.execute(watch=lambda: len(bench.visited) == 3 and run.stop())


def test_failed_and_skipped_rows_are_shown_and_counted_as_such(mixed):
    assert list(mixed.table().status) == ["ok", "failed", "skipped"]
    assert list(mixed.table().verdict) == ["better", "inconclusive", "inconclusive"]
    for text in (mixed.to_markdown(), to_text(mixed), to_html(mixed)):
        assert "1 better, 1 failed, 1 skipped." in text
        assert "inconclusive<" not in text
        assert " inconclusive " not in text


@pytest.mark.parametrize("write", [to_csv, to_json])
def test_status_and_core_survive_a_table(mixed, stopped, write):
    for results in (mixed, stopped):
        again, columns = xlalab.read_text(write(results)), ["status", "core", "verdict"]
        assert again.table()[columns].equals(results.table()[columns])
        assert (again.failed, again.finished) == (results.failed, results.finished)


def test_a_table_without_the_newer_columns_still_reads(mixed):
    rows = [
        {k: v for k, v in row.items() if k not in ("status", "core")} for row in json.loads(to_json(mixed))
    ]
    assert xlalab.read_text(json.dumps(rows)).comparisons[0].verdict == "better"


def test_every_output_says_how_much_was_measured(stopped, mixed):
    words = "Not finished: 1 of 16 passes done, over 2 of 3 cases"
    outputs = [write(stopped) for write in (Results.to_markdown, to_text, to_html, to_csv, to_json)]
    outputs += [
        to_benchstat(stopped),
        frame_of(stopped, stopped.comparisons, None).footer,
        side_by_side([stopped, mixed]).to_markdown(),
    ]
    assert all(words in output for output in outputs)
    assert stopped.to_markdown().count(words) == 1


def test_the_scorecard_claims_nothing_for_a_run_that_was_cut_short():
    study = xlalab.study("reachability")
    whole = study.recorded()
    last = whole.of_kind(Benchmark)[-1].name
    kept = [
        r
        for r in whole.records
        if not isinstance(r, End) and not (isinstance(r, Finished) and r.benchmark == last)
    ]
    cut_short = Results(whole.header, kept)
    assert finding(study, cut_short).model.answer.startswith("Not finished")
    assert "Not finished: " in scorecard({study.name: cut_short}).to_markdown()


def test_a_note_of_an_unknown_kind_is_still_shown():
    assert sentence(Note(code="too_hot", details={"degrees": 99})) == "too_hot degrees=99"
    assert sentence(Note(code="no_memory", details={"needed": "much"})) == "no_memory needed=much"


@pytest.mark.parametrize(
    ("ratio", "ends", "written"),
    [
        (0.75, (0.7, 0.8), ("-25.0%", "-30.0% to -20.0%")),
        (7.056, (4, 12), ("7.06× higher", "4× to 12× higher")),
        (0.0001, None, ("10,000× lower", "")),
    ],
)
def test_a_change_and_its_interval_are_written_alike(ratio, ends, written):
    assert change_and_interval(ratio, ends) == written
