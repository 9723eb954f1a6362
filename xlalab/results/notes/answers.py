"""Notes on comparing answers."""

from xlalab.results.records import NoteKind

_DIFFERENT = "{reference} and {who} give different answers in {case}: {how}"
_WAY_ON = "|; if that is fine, pass check={check}"

# A difference that right code often shows is a doubt. Any other fails the variant.
_CAUSES: dict[str, tuple[NoteKind, str]] = {
    "order": ("doubt", "they hold the same values in another order"),
    "ties": ("doubt", "they break ties between equal values differently"),
    "signs": ("doubt", "only the signs of whole vectors differ"),
    "near_zero": ("doubt", "they differ only near zero, as by rounding"),
    "draws": ("doubt", "they depend on random draws"),
    "base_varies": ("doubt", "{reference} also differs from itself, from call to call"),
    "base_reorders": ("doubt", "{reference} also differs from itself, in order, from call to call"),
    "base_unwritten": ("doubt", "{reference} answers from memory that it never wrote"),
    "varies": ("failed", "{who} also differs from itself, from call to call"),
    "rounding": ("failed", "they are close, but further apart than rounding usually leaves them"),
    "shape": ("failed", "they hold the same values in another shape"),
    "labels": ("failed", "they hold the same values under other labels or types"),
}

NOTES: dict[str, tuple[NoteKind, str]] = {
    "wrong_answer": ("failed", _DIFFERENT),
    "wrong_by_default": ("failed", _DIFFERENT + "|; if that is fine, loosen check="),  # in saved runs
    "differs": ("failed", _DIFFERENT + _WAY_ON),
    **{f"differs_{name}": (kind, f"{_DIFFERENT}; {why}{_WAY_ON}") for name, (kind, why) in _CAUSES.items()},
    "differs_unwritten": ("failed", _DIFFERENT + "; {who} answers from memory that it never wrote"),
    "not_compared": (
        "doubt",
        "xlalab could not compare the answers of {reference} and {who}: {why}|; "
        "give check= a function of two answers, or False",
    ),
}
