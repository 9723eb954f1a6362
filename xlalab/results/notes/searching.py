"""Notes from a search: for the change that helps a kernel, or the commit that changed a benchmark."""

from xlalab.results.records import NoteKind

# These are the answer of their run, and so stand in its summary and not among its warnings.
ANSWERS: dict[str, tuple[NoteKind, str]] = {
    "suggested": ("remark", "It gives up {gives_up}"),
    "suggested_at_a_price": ("remark", "It may not be safe on every input: {how}"),
    "faster_at_a_price": ("remark", "{who} is {factor} faster than the kernel as written, but {how}"),
    "nothing_helps": (
        "remark",
        "Nothing helps: none of the {count} changes that were tried is {gain:.0%} faster in two runs",
    ),
    "step_found": ("remark", "{commit} is {change}, against its parent"),
    "step_among": ("remark", "One of {commits} is {change}; only the last of them can be run"),
    "step_unconfirmed": (
        "remark",
        "{cases} changed over the range, but no single commit is confirmed as the cause",
    ),
    "no_step": ("remark", "No commit is blamed: no benchmark clearly differs between {commits}"),
}
NOTES: dict[str, tuple[NoteKind, str]] = {
    **ANSWERS,
    "special_values": ("remark", "{who} may not be safe on every input: {how}"),
    "same_code": ("remark", "the machine code stays as it is with {changes}"),
}
