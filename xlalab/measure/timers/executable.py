"""A Google Benchmark executable, run one benchmark and one process at a time."""

import contextlib
import functools
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from typing import IO

from xlalab import paths, system
from xlalab.errors import InputError, XlalabError
from xlalab.formats import google_benchmark_records
from xlalab.measure.timers.interface import Timing, VariantError
from xlalab.results.notes import note
from xlalab.results.records import Metric, Note, Record, Sample, Summary

_LIST = "--benchmark_list_tests"
# A filter is a POSIX extended expression, in which escaping any other character is an error.
_SPECIAL_IN_FILTER = re.compile(r"[.\[\\()*+?{|^$]")
_PREAMBLE = re.compile(
    r"\d{4}-\d\d-\d\dT|Running |Run on \(|CPU Caches:|L\d \w+ \d|Load Average:|\*\*\*WARNING"
)
_MOST_OUTPUT = 2**24
_LAST_WORDS = 300
_POLL_SECONDS = 0.2


class ProcessFailed(XlalabError):
    """A process crashed, hung or left no result. The message is a predicate, such as "wrote no result"."""


class Executable:
    def __init__(self, path: Path, timeout: float) -> None:
        found = path if path.exists() else Path(shutil.which(path) or path)
        if not found.is_file():
            raise InputError(f"{path} is {'not a file' if found.exists() else 'not found'}")
        if not os.access(found, os.X_OK):
            raise InputError(f"{path} is not executable; result files go to `xlalab compare`")
        # Links are not followed: Bazel's binaries find their data beside the link.
        self.path = found.absolute()
        self.timeout = timeout
        self._stamp = self._current_stamp()

    def benchmarks(self, pattern: str) -> list[str]:
        """The names that the executable's own --benchmark_filter selects."""
        with tempfile.TemporaryFile() as listing:
            try:
                complaint = self._run([f"{_LIST}=true", f"--benchmark_filter={pattern}"], listing)
            except ProcessFailed as failure:
                raise InputError(f"cannot list the benchmarks of {self.path.name}: it {failure}") from None
            listing.seek(0)
            text = listing.read(_MOST_OUTPUT).decode(errors="replace")
        if "Could not compile benchmark re" in complaint:
            raise InputError(f"the filter {pattern!r} is not a valid regular expression")
        if _LIST in text or not (text.strip() or "Failed to match" in complaint):
            raise InputError(f"{self.path.name} lists no benchmarks: is it a Google Benchmark executable?")
        return list(dict.fromkeys(line for line in text.splitlines() if line.strip() and "\0" not in line))

    def measure(self, name: str, min_time: float) -> str:
        """The JSON of one benchmark, from a fresh process. Empty if no benchmark has that name."""
        if self._current_stamp() != self._stamp:
            raise ProcessFailed("was rebuilt or removed during the duel")
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "result.json"
            flags = {
                "filter": "^" + _SPECIAL_IN_FILTER.sub(r"\\\g<0>", name) + "$",
                "min_time": f"{min_time:f}",  # releases before 1.8 refuse a unit, and later ones only warn
                "repetitions": 1,
                "out": out,
                "out_format": "json",
            }
            self._run([f"--benchmark_{flag}={value}" for flag, value in flags.items()], subprocess.DEVNULL)
            if not out.exists():
                raise ProcessFailed("wrote no result: is it a Google Benchmark executable?")
            return out.read_text(encoding="utf-8", errors="replace")

    def _run(self, arguments: list[str], stdout: IO[bytes] | int) -> str:
        """Run the executable, and return the end of what it wrote to stderr."""
        tie_to_us = functools.partial(system.die_with_parent, os.getpid())
        with tempfile.TemporaryFile() as stderr:
            try:
                process = subprocess.Popen(
                    # From 1.9.3, Google Benchmark starts its own name again with address randomisation off,
                    # which would give every pass one layout. Under a name that no file has, it does not.
                    [f"{self.path} ", *arguments],
                    executable=self.path,
                    # Google Benchmark takes each of its flags from these too.
                    env=self._runfiles() | {k: v for k, v in os.environ.items() if not _is_flag(k)},
                    stdin=subprocess.DEVNULL,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                    preexec_fn=tie_to_us if sys.platform == "linux" else None,
                )
            except OSError as error:
                raise ProcessFailed(f"could not be started ({error.strerror})") from None
            try:
                status = self._status(process)
            finally:
                system.kill_group(process.pid)
                process.kill()
                process.wait()
            stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - 4096))
            said = stderr.read().decode(errors="replace")
        if status:
            raise ProcessFailed(f"failed ({system.cause_of_death(status)}){_last_words(said)}")
        return said

    def _runfiles(self) -> dict[str, str]:
        """Bazel's binaries would find their data by their own name."""
        return {"RUNFILES_DIR": folder} if Path(folder := f"{self.path}.runfiles").is_dir() else {}

    def _status(self, process: "subprocess.Popen[bytes]") -> int:
        waited = system.Stopwatch()
        while waited.seconds() < self.timeout:
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(_POLL_SECONDS)
        raise ProcessFailed(f"did not finish in {self.timeout:g} s (see --timeout)")

    def _current_stamp(self) -> tuple[int, int] | None:
        with contextlib.suppress(OSError):
            status = self.path.stat()
            return status.st_mtime_ns, status.st_size
        return None


@dataclass
class ExecutableTimer:
    """One iteration is one process that measures for `min_time`, since the executable runs its own loop."""

    executable: Executable
    variant: str
    benchmark: str
    min_time: float
    records: list[Record] = field(default_factory=list)  # the metrics and notes that came with its figures

    def __call__(self, iterations: int) -> Timing:
        values = defaultdict(list)
        for record in (record for _ in range(iterations) for record in self._one_process()):
            if isinstance(record, Metric | Note):
                self.records.append(record)
            # A benchmark may report only its aggregates. Its centre is all that is needed of one process.
            elif isinstance(record, Sample | Summary) and record.value is not None:
                values[record.metric].append(record.value)
        return {metric: median(own) for metric, own in values.items()}

    def _one_process(self) -> list[Record]:
        name = self.executable.path.name
        try:
            if text := self.executable.measure(self.benchmark, self.min_time).strip():
                records = google_benchmark_records(text, self.variant)
                if any(isinstance(record, Sample | Summary) for record in records):
                    return records
                # Drop the reader's warning that the file has no values, which is not true of the whole duel.
                return [record for record in records if isinstance(record, Note) and record.benchmark]
            return [note("ran_nothing", self.benchmark, self.variant, executable=name)]
        except ProcessFailed as failure:
            error = str(failure)
        except InputError as failure:
            error = f"wrote a result that cannot be read: {failure}"
        raise VariantError(self.variant, "process_failed", {"executable": name, "error": error})


def _is_flag(variable: str) -> bool:
    return variable.upper().startswith("BENCHMARK_")


def _last_words(stderr: str) -> str:
    lines = [line for line in map(str.strip, stderr.splitlines()) if line and not _PREAMBLE.match(line)]
    return f": {paths.without_home(lines[-1])[:_LAST_WORDS]}" if lines else ""
