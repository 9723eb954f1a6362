"""Which side of a file is its base: the format says, or the names do, or the user is asked."""

import pytest

from tests.formats.reading import hyperfine_json
from xlalab import read, read_text
from xlalab.errors import InputError
from xlalab.formats import read_contents, with_base

LOOP = "per loop (mean ± std. dev. of 7 runs, 10 loops each)"
# A header, and the line of one side.
LISTS = {
    "csv": ("name,branch,time (ms)\n", "a,{},{}\n"),
    "go": ("", "branch: {}\nBenchmarkA 1 {}000000 ns/op\n"),
    "timeit": ("", f"{{1}} ms ± 1 µs {LOOP}  # <- {{0}}\n"),
    "commands": ("| Command | Mean [ms] | Min [ms] |\n|-|-|-|\n", "| {} | {} | 1 |\n"),
    "asv": ("", "[50.00%] · For p commit 0a1b2c3d <{}> (round 1/1):\n[75.00%] ··· s.time_a   {}.0±0.1ms\n"),
    "benchstat": ("", "  │ {} │\n  │ sec/op │\nA   {}.00m ± 1%\n\n"),
}
FORMATS = [*LISTS, "hyperfine", "columns"]


def text_of(format, times):
    if format == "hyperfine":
        return hyperfine_json(*({"command": side, "times": [ms / 1000]} for side, ms in times.items()))
    if format == "columns":
        return "| case | {} | {} |\n|-|-|-|\n| a | {} ms | {} ms |\n".format(*times, *times.values())
    header, line = LISTS[format]
    return header + "".join(line.format(*pair) for pair in times.items())


def guesses(results):
    return [note.details["base"] for note in results.notes if note.code == "base_guessed"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("base", ["main", "master", "origin/main", "trunk", "baseline", "develop"])
def test_the_main_branch_is_the_base_wherever_it_stands(format, base):
    for times in ({"quicker-io": 30, base: 20}, {base: 20, "quicker-io": 30}):
        results = read_text(text_of(format, times))
        assert ([row.ratio for row in results.comparisons], guesses(results)) == ([pytest.approx(1.5)], [])


@pytest.mark.parametrize(
    ("base", "other"),
    [
        ("main", "fix-main-loop"),
        ("main", "develop"),
        ("v2.1", "main"),
        ("HEAD~1", "HEAD"),
        ("old/tool big.dat", "new/tool big.dat"),
        ("main (1a2b3c4)", "9f8e7d6"),
    ],
)
def test_names_that_tell(base, other):
    for times in ({base: 2, other: 3}, {other: 3, base: 2}):
        results = read_text(text_of("csv", times))
        assert (results.header.variants, guesses(results)) == ((base, other), [])


@pytest.mark.parametrize("format", FORMATS)
def test_where_names_do_not_tell_the_guess_is_noted_until_a_base_is_chosen(format):
    results = read_text(text_of(format, {"ash": 30, "birch": 20}))
    assert guesses(results) == [results.header.variants[0]]
    assert "--base SIDE" in " ".join(results.warnings)
    assert [guesses(with_base(results, side)) for side in results.header.variants] == [[], []]


def test_rising_versions_tell_and_falling_ones_do_not():
    assert guesses(read_text(text_of("csv", {"3.9": 2, "3.10": 1}))) == []
    assert guesses(read_text(text_of("csv", {"3.10": 2, "3.9": 1}))) == ["3.10"]


@pytest.mark.parametrize(("second", "expected"), [("b.txt", []), ("main.txt", ["a.txt"])])
def test_a_tools_own_base_stays_and_is_questioned_if_the_names_deny_it(second, expected):
    results = read_text(
        f" │ a.txt │ {second} │\n │ sec/op │ sec/op vs base │\nA 2.0n ± 1% 1.0n ± 1% -50.00% (p=0.002 n=6)\n"
    )
    assert (results.header.variants[0], guesses(results)) == ("a.txt", expected)


def test_base_names_a_side_of_one_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = text_of("csv", {"ash": 30, "birch": 20})
    (tmp_path / "runs.csv").write_text(text)
    (tmp_path / "birch").write_bytes(b"\0a program of that name")
    for results in (read("runs.csv", base="birch"), read_contents([("runs.csv", text)], base=["birch"])):
        assert (results.header.variants, results.warnings) == (("birch", "ash"), [])
    with pytest.raises(InputError, match="unknown base file or side 'cedar'; choose from ash, birch"):
        read("runs.csv", base="cedar")
