"""Notes on how a case was measured, or why it was not."""

from xlalab.results.records import NoteKind

NOTES: dict[str, tuple[NoteKind, str]] = {
    "raised": ("failed", "{who} failed in {case}: {error}"),
    "raised_again": (
        "failed",
        "the set-up failed when it ran again in {case}: {error}|; passes repeat it, so let it run twice",
    ),
    "crashed": ("failed", "{who} crashed in {case}: {error}"),
    "timed_out": (
        "failed",
        "{who} failed in {case}: no answer within {seconds:g} s, as from an endless loop|; "
        "if it is only slow, raise timeout=",
    ),
    "timed_out_smaller": ("skipped", "{who} was not tried, since it did not finish in {smaller}"),
    "no_memory": ("skipped", "{case} is skipped: it needs {needed:size} of memory, and {free:size} is free"),
    "iterator": ("doubt", "an argument is an iterator, which the first call uses up|: pass a list"),
    "memoized": ("doubt", "{who} remembers its answers, so only the look-up is timed"),
    "first_call": (
        "doubt",
        "{who} takes {seconds:duration} on a new input and {later:duration} when called on it again, "
        "so the timing leaves work out|: pass fresh_input=True",
    ),
    "left_to_reader": (
        "doubt",
        "reading the result of {who} does {seconds:duration} of work that the call left undone|: "
        "read it or wait for it in the function",
    ),
    "left_to_thread": (
        "doubt",
        "{who} returns while a thread is still working|: wait for it in the function",
    ),
    "first_write": (
        "remark",
        "{who} returns untouched memory, so the first write to it costs {seconds:duration} more",
    ),
    "donated": (
        "remark",
        "{who} donates an argument to JAX, so each call gets a copy made outside the timing",
    ),
    "converted": ("remark", "{who} gets its numpy input as JAX arrays, converted outside the timing"),
    "narrowed": ("remark", "for {who}, {how}|: set jax_enable_x64 to compare at equal precision"),
    "jax_fenced": (
        "remark",
        "{who} returns while JAX is still computing, so each call of every variant also waits for the device",
    ),
    "in_fork": ("remark", "timed in a fork of your process, since this code cannot be sent ({error})"),
    "on_copies": (
        "remark",
        "timed on copies in your own process, since this code cannot be sent ({error}): other work in it "
        "can disturb the passes, and a crash is not caught",
    ),
    "not_isolated": (
        "remark",
        "timed in your own process and on your own objects: other work in it can disturb the passes",
    ),
    "lone_pause": ("remark", "{who} once paused for {seconds:duration}, too seldom for the row to count it"),
    "many_inputs": ("remark", "some inputs are far slower than others, so each pass goes round {count}"),
    "compiled_time": (
        "remark",
        "{who} is called from Python like the others; in compiled code it takes {seconds:duration}",
    ),
    "costly_call": ("remark", "{who} pays more than most for its call, since {cause}"),
    "left_behind": ("remark", "{name} now holds something else; this run is of what the panel was given"),
    "no_room_for_copy": (
        "skipped",
        "{case} is skipped: there is no memory for the copy of its input that xlalab checks the variants on",
    ),
    "changes_state": (
        "doubt",
        "{who} changes its input ({which}), so later calls do other work|: pass fresh_input=True",
    ),
    "in_caller": (
        "remark",
        "timed in your own process, since the worker cannot run this code ({error}): the passes share "
        "one process, other work in it can disturb them, and a crash or an endless loop is not caught",
    ),
    "earlier_version": ("remark", "a variant or the set-up holds an earlier version of {name}"),
    "no_numba": ("remark", "threads= sets only numba's threads, and {name} is not known to use numba"),
    "not_compiled_anew": ("remark", "compile time is left out, since {who} cannot be copied"),
    "memory_in_pool": (
        "remark",
        "memory is left out for {who}, since polars and pyarrow reuse theirs unseen",
    ),
    "memory_elsewhere": ("remark", "memory is left out, since {who} works in other processes"),
    "changes_input": (
        "doubt",
        "{who} changes its input (argument {which}), so later calls do other work|: pass fresh_input=True",
    ),
    "result_buffer": ("remark", "argument {which} is overwritten, and taken for a result buffer"),
    "dead_code": (
        "doubt",
        "the compiler removed all the work of {who}|: return what it computes, from its arguments",
    ),
    "no_loop": (
        "remark",
        "the loop of {who} is gone: the compiler removed it, unrolled it whole or found a formula",
    ),
    "at_floor": ("remark", "{who} takes no longer than an empty loop"),
    "from_python": ("remark", "{who} is timed from Python, so its code stays at one address"),
    "mixed_timing": (
        "remark",
        "mixed timing: {who} pays for a call from Python, and the compiled variant does not",
    ),
    "dispatch": (
        "remark",
        "dispatch dominates {who}|: try a larger input",
    ),
    "coarse_cpu_clock": (
        "remark",
        "CPU time is left out: its clock ticks every {seconds:duration}, too seldom for calls this short",
    ),
    "not_forked": ("remark", "the passes share one process, since it cannot safely be forked"),
    "data_stays": (
        "remark",
        "the input is slow to make and cannot be copied, so the interval leaves out its placement",
    ),
    "new_pages": ("remark", "the calls keep touching new memory, so the times include page faults"),
    "process_failed": ("failed", "{who} ({executable}) {error}"),
    "ran_nothing": ("skipped", "{who} ({executable}) listed this name but ran nothing under it"),
    "one_side": ("skipped", "only {side} has this benchmark"),
    "one_side_raised": ("skipped", "only {side} has this benchmark, and at {who} it raises {error}"),
    "skipped_itself": ("skipped", "the benchmark skips itself at {who}"),
    "skips_now": ("failed", "the benchmark runs at {side}, and skips itself at {who}"),
    "not_imported": ("skipped", "the benchmark's file cannot be imported at {who}: {error}"),
    "nothing_of_it": (
        "failed",
        "the suite imports nothing that {who} holds, so both sides would run the same code|: "
        "check repo and repo_subdir in asv.conf.json",
    ),
    "other_cache": ("doubt", "setup_cache gives other data each time, and so to each side|: seed it"),
    "cold_call": (
        "remark",
        "at {who} a call takes {seconds:duration} after the set-up and {later:duration} when repeated, "
        "which can hide a change|: move the set-up to setup_cache, or give the call more work",
    ),
    "once_only": (
        "doubt",
        "the test calls it only once, and later calls take {later:duration} "
        "where the first takes {seconds:duration}"
        "|: give pedantic a setup",
    ),
    "other_kind": ("skipped", "only time_ and peakmem_ benchmarks are run"),
    "other_inputs": ("remark", "the set-up gives {who} another input than it gives {reference}"),
    "library_stays": (
        "remark",
        "where the linker placed the code in each release's library can move a time, "
        "and is not in the interval",
    ),
    "one_layout": (
        "remark",
        "where the linker placed each executable's code can move a time, and is not in the interval",
    ),
    "further_passes": ("remark", "it was near or past the gate, and got further passes"),
    "settled": ("remark", "it was inconclusive at first, and got further passes"),
    "large": ("skipped", "{case} {why}, so it waits to be asked for|: press Run"),
    "unread_assignment": (
        "remark",
        "`{line}` is set-up and is not timed, though nothing reads it|: "
        "to time it, write the expression alone",
    ),
    "not_saved": ("remark", "|this run is not being saved ({error}); choose a file for it"),
    "cannot_go_on": ("failed", "{error}|; the run can be resumed once that is put right"),
}

# These do not concern a row of memory or of compile time.
ABOUT_TIMING = frozenset(
    {"at_floor", "coarse_cpu_clock", "data_stays", "dispatch", "first_write", "from_python", "jax_fenced"}
    | {"mixed_timing", "new_pages", "not_forked", "lone_pause", "many_inputs", "compiled_time", "costly_call"}
)
