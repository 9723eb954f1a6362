"""The HLO parser beside jaxlib's, on the large dumps and on ten times one of them."""

import gzip
import re
import tracemalloc
from collections.abc import Iterator

import xlalab
from benchmarks.components.report import Line, speedup
from xlalab import paths, units
from xlalab.xla import hlo

USUAL, TENFOLD = "transformer24.before", "ten times transformer24.before"
DUMPS = ["transformer2.after", USUAL, "transformer96.before", TENFOLD]


def text_of(dump: str) -> str:
    if dump != TENFOLD:
        return gzip.decompress((paths.DATA / "hlo" / f"{dump}.hlo.gz").read_bytes()).decode()
    text = text_of(USUAL)
    body = text.partition("\n")[2]
    copies = (
        re.sub(r"^(?:ENTRY )?(?=\S+ \{$)", f"copy{copy}_", body, flags=re.MULTILINE) for copy in range(9)
    )
    return text + "".join(copies)


def ours(text: str) -> str:
    return hlo.parse(text).name


def jaxlibs(text: str) -> str:
    from jaxlib import _hlo

    return _hlo.hlo_module_from_text(text).name


def _peak_memory(text: str) -> int:
    tracemalloc.start()
    hlo.parse(text)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def measure() -> Iterator[Line]:
    results = xlalab.sweep(
        {"jaxlib": jaxlibs, "xlalab": ours}, lambda dump: (text_of(dump),), {"dump": DUMPS}
    )
    rows = dict(zip(DUMPS, results.comparisons, strict=True))
    for dump, row in rows.items():
        yield speedup(f"parse {dump}, {units.size(len(text_of(dump)))}", row, at_least=1)
    growth = rows[TENFOLD].value / rows[USUAL].value
    yield Line("time for ten times the text", f"{growth:.3g}×", "linear: under 15×", growth < 15)
    for dump in (USUAL, TENFOLD):
        yield Line(f"peak memory, {dump}", units.size(_peak_memory(text_of(dump))))
