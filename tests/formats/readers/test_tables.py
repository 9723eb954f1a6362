"""One table in each way to draw it, its decimal mark, and what is said of one that cannot be read."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

import xlalab
from tests.formats.reading import values
from xlalab.errors import InputError


def lines(rows, left, between, right=None):
    return [left + between.join(row) + (left[::-1] if right is None else right) for row in rows]


def markdown(header, *rows):
    return "\n".join(lines([header, ["---"] * len(header), *rows], "| ", " | ")) + "\n"


def box(header, rows, upright, top, middle, bottom, ruled=False):
    def rule(signs):
        return signs[0] + signs[2].join([signs[1] * 9] * len(header)) + signs[3]

    title, *body = lines([header, *rows], f"{upright} ", f" {upright} ")
    return [
        rule(top),
        title,
        rule(middle),
        (f"\n{rule(middle)}\n" if ruled else "\n").join(body),
        rule(bottom),
    ]


DRAWINGS = {
    "copied": lambda header, rows: lines([header, *rows], "", "\t"),
    "copied from the first word": lambda header, rows: ["\n".join(lines([header, *rows], "", " \t")).strip()],
    "empty lines": lambda header, rows: lines([header, *rows], "", "\t", "\n"),
    "indented tabs": lambda header, rows: lines([header, *rows], "\t", "\t", ""),
    "no rule": lambda header, rows: lines([header, *rows], "| ", " | "),
    "no closing bar": lambda header, rows: [*markdown(header).splitlines(), *lines(rows, "| ", " | ", "")],
    "remarks": lambda header, rows: [markdown(header, *rows).replace("|\n", "| (less is better)\n", 1)],
    "quoted": lambda header, rows: [f"> {line}" for line in markdown(header, *rows).splitlines()],
    "light box": lambda header, rows: box(header, rows, "│", "┌─┬┐", "├─┼┤", "└─┴┘"),
    "heavy box": lambda header, rows: box(header, rows, "┃", "┏━┳┓", "┣━╋┫", "┗━┻┛"),
    "double grid": lambda header, rows: box(header, rows, "║", "╔═╦╗", "╠═╬╣", "╚═╩╝", ruled=True),
    "ASCII grid": lambda header, rows: box(header, rows, "|", "+-++", "+=++", "+-++", ruled=True),
    "spaces": lambda header, rows: lines([header, ["───"] * len(header), *rows], "  ", "   "),
}
TABLES = {
    "plain": ["Query,main,topic,Change", "bad,failed,failed,", "load it,12.5 ms,8.1 ms,-35%", "b,1 s,1 s,"],
    "empty corner": [",old (ms),new (ms)", "a,12,8", "b,5,4"],
    "sizes": ["kernel,1000,10000", "a,12 ms,120 ms"],
    "pyperf": ["Benchmark,old,new", "a,800 us,819 us: 1.02x slower", "b,800 us,not significant"],
    "asv": ["Change,Before,After,Ratio,Benchmark (Parameter)", "+,1.00±0.01ms,2.00±0.01ms,2.00,Sum of (1)"],
    "hyperfine": ["Command,Mean [ms],Min [ms],Relative", "./old,12.0 ± 0.1,11.0,1.50", "./new,8.0,7.0,1.00"],
    "CodSpeed": [",Benchmark,BASE,HEAD,Efficiency", "⚡,a,12 ms,8 ms,+50%"],
    "benchstat": ["name,old time/op,new time/op,delta", "A,12.0ms ± 1%,9.0ms ± 2%,-25.00% (p=0.008 n=5+5)"],
    "samples": ["name,variant,time (ms)", "a,old,12", "a,old,13", "a,new,8", "a,new,9"],
}


def pairs(text):
    return {
        row.benchmark.name: pytest.approx((row.base_value, row.value))
        for row in xlalab.read_text(text).comparisons
    }


@pytest.mark.parametrize("drawing", DRAWINGS)
@pytest.mark.parametrize("name", TABLES)
def test_a_table_reads_the_same_however_it_is_drawn(name, drawing):
    header, *rows = (line.split(",") for line in TABLES[name])
    expected = xlalab.read_text(markdown(header, *rows))
    found = xlalab.read_text("Results:\n\n" + "\n".join(DRAWINGS[drawing](header, rows)) + "\n")
    assert found.comparisons == expected.comparisons != []
    assert found.warnings == expected.warnings or (name, drawing) == (
        "samples",
        "remarks",
    )  # an unread column


@given(
    st.sampled_from(list(DRAWINGS)),
    st.lists(st.tuples(st.integers(1, 99_999), st.integers(1, 99_999)), min_size=1, max_size=4),
    st.sampled_from([",.", ".,"]),
)
def test_any_values_come_back_from_any_drawing_and_locale(drawing, times, marks):
    local = str.maketrans(",.", marks)
    rows = [[f"f{i} x", *(f"{t:,} ms".translate(local) for t in pair)] for i, pair in enumerate(times)]
    rows.append(["g", *(f"{t} ms".translate(local) for t in (0.5, 1.25))])
    expected = {f"f{i} x": (old / 1e3, new / 1e3) for i, (old, new) in enumerate(times)}
    text = "\n".join(DRAWINGS[drawing](["case", "before", "after"], rows))
    assert pairs(text) == expected | {"g": (0.0005, 0.00125)}


@pytest.mark.parametrize("drawing", ["copied", "no rule", "light box"])
def test_a_table_right_under_another_has_its_own_header(drawing):
    first = DRAWINGS[drawing](["case", "old", "new"], [["a", "1 s", "2 s"]])
    second = DRAWINGS[drawing](["case", "new", "old"], [["b", "4 s", "3 s"]])
    assert pairs("\n".join(first + second)) == {"a": (1, 2), "b": (3, 4)}


@pytest.mark.parametrize(
    "text",
    [
        "┌───┬───┬───┐\n│ │ old │ new │\n│ case │ (s) │ (s) │\n├───┼───┼───┤\n"
        "│ a | b │ 2 │ 1 │\n└───┴───┴───┘",
        "┌───┬───┬───┐\n│ case ┆ old_s ┆ new_s │\n│ --- ┆ --- ┆ --- │\n│ str ┆ f64 ┆ i64 │\n╞═══╪═══╪═══╡\n"
        "│ a | b ┆ 2.0 ┆ 1 │\n└───┴───┴───┘",
        "+---+\n| Results |\n+---+---+---+\n| case | old | new |\n+---+---+---+\n"
        "| a \\| b | 2 s | 1 s |\n+---+",
        "| CASE | OLD (S) | NEW (S) |\n| a \\| b | 2 | 1 |",
        "case\t\told\tnew\na | b\t2 s\t\t1 s",
        "| case | old | new |\n|-|-|-|\n| a \\| b | 2 s | 1 s",
    ],
    ids=["wrapped header", "data frame", "title", "capitals", "aligning tabs", "no last bar"],
)
def test_odd_drawings(text):
    assert pairs(text) == {"a | b": (2, 1)} and not xlalab.read_text(text).warnings


@pytest.mark.parametrize(
    ("table", "names"),
    [
        (["Change,Before,After,Name", "-50%,2 s,1 s,parse", "+0%,1 s,1 s,dump"], ["parse", "dump"]),
        (["Before,After,Test", "2 s,1 s,sleep 2 s", "1 s,1 s,sleep 1 s"], ["sleep 2 s", "sleep 1 s"]),
        (["op,Before,After,rows", "sum,2 s,1 s,10", "sum,4 s,3 s,20"], ["sum/rows=10", "sum/rows=20"]),
        (["op,Before,After,why", "sum,2 s,1 s,cached", "max,4 s,3 s,fused"], ["sum", "max"]),
    ],
)
def test_columns_after_the_times_name_the_rows_where_needed(table, names):
    assert list(pairs(markdown(*(line.split(",") for line in table)))) == names


def test_asv_names_need_no_module():
    text = "+  1.00±0.01ms  2.00±0.01ms  2.00  time_sum(5)\n-  4.00±0.01ms  2.00±0.01ms  0.50  Long sums\n"
    assert [row.verdict for row in xlalab.read_text(text).comparisons] == ["worse", "better"]
    log = "[ 50.00%] ··· time_sum      2.00±0.1s\n[100.00%] ··· Long sums     3.00±0.1s\n"
    assert values(xlalab.read_text(log)) == {"time_sum": [2], "Long sums": [3]}


@pytest.mark.parametrize(
    ("old", "new", "other", "expected"),
    [
        ("900 s", "1.100 s", "0,5 s", (900, 1100)),
        ("900 s", "1.100 s", "2.000.000 s", (900, 1100)),
        ("900 s", "1.100 s", "0.5 s", (900, 1.1)),
        ("900 ms", "1.100 s", "1 s", (0.9, 1.1)),
        ("2 s", "1.100 s", "1 s", (2, 1.1)),
        ("900 s", "1.100 s", "1 s", None),
        ("2.400 s", "80 s", "1 s", None),
    ],
)
def test_a_point_before_three_digits(old, new, other, expected):
    table = markdown(["case", "old", "new"], ["a", old, new], ["b", other, other])
    for text in (table, f"name;variant;time\na;old;{old}\na;new;{new}\nb;old;{other}\nb;new;{other}\n"):
        if expected:
            assert pairs(text)["a"] == expected
        else:
            with pytest.raises(InputError, match=r"beside \d+ in 'a' is ambiguous; write \d{4} if"):
                xlalab.read_text(text)


UNREADABLE = [
    (markdown(["case", "old", "new"], ["b", "12", "8"]), "has no unit of time"),
    (markdown(["case", "old", "new"], ["b", "6 allocs", "2 allocs"]), "has no unit of time"),
    (markdown(["case", "Mean"], ["b", "12 ms"]), "only one column of times"),
    (markdown(["case", "old", "new"], ["b", "12 ms"]), "as many cells as its header"),
    ("| b | c | 12 ms | 8 ms |\n", "has no header"),
    ("case\told\tnew\nb\t12\t8\n", "has no unit of time"),
]


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        *UNREADABLE,
        ("kernel,variant,time\nsum,old,1\n", "no column `name`.*kernel, variant, time"),
        ("case   old   new\nsum    1     2\n", "has no unit of time"),
        ("name;before;after\nsum;1;2\n", "no column `time`"),
    ],
)
def test_a_refusal_says_what_is_missing(text, missing):
    with pytest.raises(InputError, match=missing) as refusal:
        xlalab.read_text(text)
    assert "Accepted" not in str(refusal.value)


@pytest.mark.parametrize(("text", "missing"), UNREADABLE)
def test_a_second_table_is_not_dropped_in_silence(text, missing):
    (warning,) = xlalab.read_text(
        markdown(["case", "old", "new"], ["a", "2 s", "1 s"]) + "\n" + text
    ).warnings
    assert missing in warning
