"""Notes on the files and tables that were read."""

from xlalab.results.records import NoteKind

_TO_COMPARE = "caption them `Before:` and `After:` or give each its own file"

_REMARKS = {
    # Sides
    "base_guessed": "{base} is taken as the base, but the text does not settle that|; "
    "name the base with `--base SIDE`, or with `formats.with_base` in Python",
    "base_by_order": "{base} is the base because it comes first, so each verdict is about {other}",
    "captions_as_sides": "the captions {captions} are taken as sides, and the first of these as the base",
    "plus_first": "the lines marked - are taken as the base, though a line marked + comes first",
    "labels_disagree": "the columns' labels disagree; the first column of each table is taken as `{base}`",
    "side_unknown": "the table does not say which side this value is from",
    "neither_side": "{columns} names no side of the change, and is compared with {base} too",
    "no_side_parameter": "this test has no parameter for a side, and is listed under the base",
    "sides_differ_in_case": "some variants differ only in case, and are kept apart",
    "partly_labelled": "only some timings are labelled, as {label!r}|; label each side to compare them",
    "no_common_name": "{base} and {other} have no name in common, so nothing is compared",
    "no_common_statement": "no statement was timed on two sides, so nothing is compared",
    "files_differ": "the files differ in {setting} ({values}), which may explain a difference",
    # Names that come again
    "runs_pooled": "{count} runs follow one another and count as processes of one side|; "
    "to compare them, " + _TO_COMPARE,
    "runs_pooled_across": "{count} runs follow one another, with {captions} between them, "
    "and count as processes of one side|; to compare them, " + _TO_COMPARE,
    "rows_numbered": "a name comes more than once, and its rows are numbered and kept apart|; "
    "to compare two runs, " + _TO_COMPARE,
    "tables_numbered": "a name that comes again with other figures is kept apart, with its table's number",
    "namesakes_numbered": "benchmarks that share a name are kept apart, and numbered in the file's order",
    # What is left out of a text
    "torn_line": "the last line of {file} was cut off and is left out",
    "file_cut_off": "the file is cut off; only its complete rows were read",
    "maybe_cut_off": "the last value is the shortest and has no line break: the file may be cut off",
    "row_cut_off": "the row {name!r} is cut off and is left out",
    "table_cut_off": "the table of {name} is cut off, and is left out",
    "name_cut_off": "the name is cut off",
    "damaged_lines": "{count} of the lines are cut off or damaged, and are left out",
    "unread_line": "a line could not be read and is left out: {line!r}",
    "unread_row": "the row of {name!r} could not be read, and is left out",
    "unread_row_end": "the end of a line of {name!r} is left out: {rest!r}",
    "unread_table": "the table `{name}` could not be read, and is left out",
    "table_lacks_header": "the table that starts with `{name}` has no header, and is left out",
    "table_lacks_cells": "no row of the table `{name}` has as many cells as its header, and it is left out",
    "table_lacks_side": "the table `{name}` has only one column of times, and is left out|; "
    "add the other side's, or list samples under `name`, `variant` and `time`",
    "table_lacks_unit": "the table `{name}` has no unit of time, and is left out|; "
    "if it holds times, give one in each cell or in the header, as in `Before (ms)`",
    "unread_section": "the times under {captions} could not be read and are left out",
    "unread_columns": "not read: {columns}",
    "unread_csv_columns": "not read: {columns}; rows that differ only there count as repetitions",
    "unread_counters": "counters that do not line up with their header are left out",
    "another_format": "the text also holds results in another format, which are left out",
    "partial_line": "line {line} is not a whole row and is left out",
    "nameless_line": "line {line} has no name or no variant, and is left out",
    "ragged_rows": "rows with more or fewer cells than the header are left out",
    "row_lacks_cells": "{name!r} lacks cells, and is left out since the text does not show which",
    "heading_alone": "a heading has no rows with values under it: the table is cut off, or has only deltas",
    "only_deltas": "rows that give a delta and no values that can be read are left out, as {line!r}",
    "no_heading": "rows with no heading above them have no unit, and are left out|; "
    "paste the heading too (such as `sec/op`)",
    "unknown_unit": "the unit {unit!r} is not known, and its rows are left out",
    "only_one_secondary": "of the secondary results, such as percentiles, only {result} is read",
    "hidden_rows": "pyperf hid {count} as not significant: {names}",
    "repeated_peak": "memory is left out where hyperfine repeats the peak of an earlier command",
    # Rows with no value
    "no_values": "no benchmark has a value; the notes say why",
    "sample_not_finite": "{metric} was {value}, which is left out",
    "summary_not_finite": "{metric} is not a finite number, and is left out",
    "negative_time": "a negative {metric} is left out",
    "empty_row": "a row with no value is left out",
    "empty_cell": "no value under {column}",
    "no_time_given": "no value: the file gives no time",
    "not_a_time_unit": "no value: {unit!r} is not a unit of time",
    "no_centre": "no value: the file has only aggregates ({held}), and no mean or median",
    "printed_as_zero": "printed as {printed}, which is no time|: use a finer unit or JSON",
    "only_magnitude": "JMH printed only the order of magnitude|; a finer unit would show it",
    # What a value is taken to be
    "taken_as_seconds": "times with no unit are taken as seconds|; "
    "name another in the header, as in `time (ms)`",
    "taken_as_wall_time": "times with no heading above them are taken as wall time",
    "mark_is_decimal": "the {mark} in {number} is taken for a decimal point",
    "mark_groups": "the {mark} in {number} is taken to group thousands",
    "columns_are_statistics": "the columns are statistics of one run, and only {column} is read",
    "columns_are_sizes": "the columns are taken to be sizes, so each row is a curve and nothing is compared",
    "only_aggregates": "the file has only aggregates; the value is their {statistic}, "
    "and a test needs the repetitions, or several files a side",
    "samples_incomplete": "the value is the file's median, since its samples are incomplete",
    "samples_not_saved": "the value is the file's median, since its samples were not saved "
    "(see --benchmark-save-data)",
    "no_median": "the value is the column {column}, since no median was printed",
    "only_best": "only the best run was printed, so there is no spread to judge by",
    "only_ratios": "compare.py prints its times without a unit, so only their ratios are shown",
    "unitless_times": "printed with no unit: time {old} to {new}, CPU {old_cpu} to {new_cpu}",
    "geomean_of_rows": "the ratio is the geomean of {count} printed repetitions",
    "asv_unmarked": "asv did not mark it: the change is under asv's factor, and no test was printed",
    "asv_untested": "asv marked it, but the printed spreads do not show that it was tested",
    "remark_beside_row": "remark in the text: {remark}",
    "uneven_runs": "hyperfine warned that some runs were far slower than the rest",
    "cpu_scaling": "CPU frequency scaling was on, which adds noise",
    "dry_run": "a dry run times one iteration to see that it works, so its times get no verdict",
}
_DOUBTS = {
    "change_misfits": "the printed change in {metric} does not fit the printed values, "
    "so the row is edited or misread",
    "unread_cell": "{cell!r} could not be read",
    "unchanged_in_diff": "the diff shows one set of figures for both sides, so nothing is compared",
    "uneven_pairs": "it was timed more often on one side, so the pairing is a guess",
    "from_dry_run": "from a dry run, which is no timing",
    "benchmark_edited": "asv found the two not comparable: the benchmark's own code changed",
    "marked_unstable": "nanobench marks this time as unstable",
    "some_runs_failed": "{failures} of {runs} runs failed and are left out",
    "exit_code_ignored": "some runs failed, and hyperfine's mean includes them",
    "saved_in_doubt": "in doubt",
}
_SKIPS = {
    "row_skipped": "skipped",
    "row_skipped_because": "skipped: {reason}",
    "row_not_run": "skipped, or not run on this side",
}
_FAILURES = {
    "row_failed": "failed",
    "row_failed_because": "failed: {reason}",
    "all_runs_failed": "{runs} of {runs} runs failed and are left out",
    "ended_at_row": "failed: the run ended here, and later benchmarks are missing",
    "ended_in_fail": "the run ended in FAIL, so benchmarks may be missing",
}
_BY_KIND: dict[NoteKind, dict[str, str]] = {
    "remark": _REMARKS,
    "doubt": _DOUBTS,
    "skipped": _SKIPS,
    "failed": _FAILURES,
}
NOTES = {code: (kind, words) for kind, table in _BY_KIND.items() for code, words in table.items()}
