import pytest

from tests.formats.reading import PLAIN_CSV, figures, notes, values
from xlalab import read_text
from xlalab.errors import InputError


def test_variants_come_in_order_and_the_header_gives_the_unit():
    results = read_text(PLAIN_CSV)
    assert results.header.variants == ("old", "new")
    assert values(results) == {"sort/8": [1.5e-3, 1.75e-3, 1.25e-3, 1e-3]}
    assert not results.warnings


@pytest.mark.parametrize(
    "text",
    [
        PLAIN_CSV.replace(",", "\t"),
        PLAIN_CSV.replace(",", ";").replace(".", ","),
        PLAIN_CSV.replace(",", "\t").replace(".", ","),
        PLAIN_CSV.replace(",", ", ").replace("name", "Benchmark"),
        "Sorting, 3 May\n,,\n" + PLAIN_CSV.replace("\n", "\n,,\n"),
        "name,variant,time\nsort/8,old,1500us\nsort/8,new,1.25 ms\nsort/8,old,.00175s\nsort/8,new,1ms",
        'unit,time,variant,name\nus,"1,500",old,sort/8\nms,1.25,new,sort/8\nms,1.75,old,sort/8\nms,1,new,sort/8',
        "sort/8,old,1.5ms\nsort/8,new,1.25ms\nsort/8,old,1.75ms\nsort/8,new,1ms\n",
    ],
)
def test_other_spellings_read_alike(text):
    assert figures(read_text(text)) == figures(read_text(PLAIN_CSV))


def test_no_unit_means_seconds_with_a_warning():
    results = read_text("name,variant,time\na,old,2\n")
    assert values(results) == {"a": [2]}
    assert "taken as seconds" in results.warnings[0]


def test_missing_and_failed_times_are_not_zero():
    results = read_text(PLAIN_CSV + "a,new,\nb,new,timeout\nc,new,-1\n")
    assert list(values(results)) == ["sort/8"]
    assert (list(notes(results, "remark")), list(notes(results, "failed"))) == (["a", "c"], ["b"])


def test_the_tidy_samples_of_a_run_read_back():
    results = read_text("name,variant,metric,process,value\na,old,time,0,2\na,old,time,1,3\na,old,hits,0,7\n")
    assert figures(read_text(results.samples.to_csv())) == figures(results)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (PLAIN_CSV + "a,new,fast\n", "line 6: 'fast' is not a number"),
        (PLAIN_CSV + "a,new,1,5\n", "line 6 has 4 cells"),
        ("name\tvariant\ttime\na\told\t1,234\n", "line 2: '1,234' is ambiguous"),
        ("name,variant,time,unit\na,old,1,weeks\n", "time unit 'weeks'"),
        ("name,variant,time\n", "no rows"),
    ],
)
def test_faults_are_named(text, cause):
    with pytest.raises(InputError, match=cause):
        read_text(text)


def test_a_last_value_that_may_be_cut_is_pointed_out():
    assert "may be cut off" in read_text(PLAIN_CSV + "sort/8,new,1").warnings[0]


def test_a_size_column_tells_benchmarks_apart_and_comments_are_passed_over():
    results = read_text("name,variant,n,time (s)\n# warm\na,old,1,2\na,old,1000,3\n")
    assert values(results) == {"a/n=1": [2], "a/n=1000": [3]}
    assert not results.warnings
