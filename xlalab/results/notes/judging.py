"""Notes on how rows and runs were judged."""

from xlalab.results.records import NoteKind

_DRIFT = "separate runs: the interval allows for drift between them{}|; one run of both versions is sharper"
_WIDER = "a margin of {wider:g}% would call it same"
_TOO_NOISY = "too noisy for the {margin:g}% margin|: "
_BORDERLINE = "the change sits right on the {margin:g}% margin|: "
_REPEAT = "gives no interval|: repeat it {least} times or more"

_REMARKS = {
    # The run
    "unfinished": "Not finished: {done} of {planned} {steps} done, over {reached} of {cases} cases",
    "only_in": "{name} is only in {run}, so it is not compared",
    "other_processor": "the runs are from different processors ({base} and {other}), so times get no verdict",
    "other_machine": "the runs are from two machines of one model, which may explain a difference",
    "other_versions": "the runs differ in {library} ({base} and {other})",
    "measured_on": "{run} was measured on {machine}",
    # Any row
    "no_partner": "only in {side}",
    "unknown_way": "it moved beyond the margin, "
    "but nothing says whether more or less of this metric is better",
    "negligible": "significant but negligible: the change is inside the margin",
    "typical": "for a typical call the change is {typical:change}; the row is the mean of all calls",
    # Interleaved rows
    "groups": "the passes fall into two groups, as when some layouts or inputs are slower: {low_count} near "
    "{low:change} and {high_count} near {high:change}; "
    'the row is their mean|, and plot(view="passes") shows them',
    "too_few_passes": "too few samples for an interval|: resume or repeat the run",
    "needs_passes": "|about {factor}× the {unit} would settle it (try the thorough preset), or " + _WIDER,
    "needs_processes": "|about {factor}× the processes would settle it (use a quieter machine), or " + _WIDER,
    "noisy_passes": _TOO_NOISY + "try the thorough preset, or " + _WIDER,
    "noisy_processes": _TOO_NOISY + "use a quieter machine, or " + _WIDER,
    "wide_passes": "the passes differ too much for a verdict|: try the thorough preset",
    "wide_processes": "the processes differ too much for a verdict|: use a quieter machine",
    "borderline_passes": _BORDERLINE + "try the thorough preset, or " + _WIDER,
    "borderline_processes": _BORDERLINE + "use a quieter machine, or " + _WIDER,
    "seldom_quiet": "the core was seldom quiet, so this is the change on a shared core, "
    "with an interval wide enough for a quiet one|: run it again when the machine is calmer",
    "when_shared": "on a shared core, as on a busy server, the change is {change} ({interval})",
    "one_threaded": "only {who} uses threads, and what they gain depends on the other cores, "
    "so the interval is wide",
    "one_process": "the interval is within one process",
    "spells": "the ratio depends on the host's state: {fast:change} in its fast spells, "
    "{slow:change} in its slow ones",
    # Probes
    "slow_from_python": "{who} takes {total:duration} from Python and {timed:duration} as timed, "
    "since {cause}",
    "python_ratio": "for a caller in Python the change is about {there:change}, "
    "against {here:change} as timed",
    "varied_ratio": "on varied inputs the change is about {there:change}, "
    "against {here:change} on one replayed input|: pass inputs= to time many",
    "varied_time": "one input is replayed, and on varied inputs the time changes by {factor:change}|: "
    "pass inputs= to time many",
    # Between saved runs
    "drift": _DRIFT.format(""),
    "drift_shared": _DRIFT.format(", since a core may have been shared"),
    "drift_threads": _DRIFT.format(", since threads depend on the other cores"),
    # Samples
    "not_finite": "values that are not finite were left out",
    "one_sample_each": "one sample a side " + _REPEAT,
    "one_sample": "one sample on one side " + _REPEAT,
    "no_time": "a time of 0 or less cannot be judged|: use a finer unit or more work",
    "declared_exact": "declared exact, so it needs no repeats",
    "too_far_apart": "the sides are too far apart for a ratio",
    "by_difference": "values of 0 or less: judged by their difference, with no interval of the ratio",
    "one_process_each": "one process a side: the interval is over its samples, "
    "and drift between the two runs is not in it",
    "one_import_each": "not interleaved, one process a side: the interval is over its samples, "
    "and drift between the two runs is not in it",
    "not_interleaved": "not interleaved: a change in the machine between the sides would pass for a result",
    "lone_process": "one side has one process, which is taken to vary as the other side's processes do",
    "untrimmed": "short of samples: with under {least} {unit} a side, no outlier is set aside",
    "few_samples": "short of samples: under {least} {unit} a side",
    "probably_negligible": "significant but probably negligible: the estimate is inside the margin",
    "scattered": "too noisy to mean anything: the samples scatter by more than {scatter:.0%}",
    "coarsely_rounded": "the values are rounded too coarsely|: "
    "more digits, as in JSON output, would settle it",
    "needs_samples": "|about {count} {unit} a side would settle it",
    "near_margin": "too near the margin for this noise|: a quieter machine or another margin would settle it",
    # Printed summaries
    "no_test": "no test was printed and there are no samples|: the raw results would settle it",
    "no_p": "no p was printed (benchstat omits 0, and any for exact units)|: raw results would settle it",
    "not_significant": "printed as not significant, which does not show that nothing changed",
    "tools_test": "not interleaved: the test is the tool's own, and drift between the runs would pass it",
    "from_spreads": "not interleaved: the interval follows from the printed spreads, "
    "and drift between the runs is not in it",
    "spread_like_value": "too noisy for an interval: the printed spread is of the size of the value",
    "few_for_test": "short of samples: under {least} a side",
    "wide_spread": "noisy: the printed spread is {spread:.0%} or more and exceeds the change",
    "spread_hides_change": "too noisy to mean anything: "
    "the printed spread is {spread:.0%} or more and exceeds the change",
}
_DOUBTS = {
    "other_statistic": "one run gives the mean of all calls and the other a typical call|: "
    "measure both again",
    "threads_shared": "{side} ran on shared cores, where threads can lose any amount of time|: "
    "measure both in one run",
    "call_decides": "{who} pays up to {seconds:duration} for its call, while a numba kernel is inlined|: "
    "try a larger input",
    "python_contradicts": _REMARKS["python_ratio"],
    "varied_contradicts": _REMARKS["varied_ratio"],
    "spells_conflict": _REMARKS["spells"] + "|; a machine with a core to itself would settle it",
}

NOTES: dict[str, tuple[NoteKind, str]] = {code: ("remark", words) for code, words in _REMARKS.items()}
NOTES |= {code: ("doubt", words) for code, words in _DOUBTS.items()}
