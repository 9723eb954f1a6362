"""A study: an experiment over declared parameters, and the claim that it tests."""

import gzip
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xlalab import paths
from xlalab.errors import InputError, one_line, unknown
from xlalab.jit.decorated import is_dispatcher
from xlalab.measure.experiment import METRICS, Case, Check, Experiment, Prepare
from xlalab.measure.grid import Grid, as_values, combinations
from xlalab.measure.shipping.edits import edits_since
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.results.records import DEFAULT_MARGIN
from xlalab.studies import CATALOG, names
from xlalab.studies.claim import NO_CLAIM, Claim, Releases, shipped_claim
from xlalab.studies.files import StudyFile, refuse_run_while_loading
from xlalab.studies.parameter import Parameter
from xlalab.studies.your_turn import YourTurn, joined

if TYPE_CHECKING:
    from xlalab.results import Results

_TIMEOUT = 600.0  # A study's largest sizes take minutes on a slow machine.


@dataclass(frozen=True)
class StudyParts:
    """How a study's time is taken apart."""

    # Each part, by the functions that it holds. A sample goes to the first that it lies in.
    functions: Mapping[str, Sequence[str]]
    grid: Grid  # of the recording
    variants: Sequence[str] | None = None


@dataclass(frozen=True, repr=False)
class Study:
    name: str
    question: str  # one line, for `xlalab list`
    parameters: Sequence[Parameter]
    # What a run without a grid measures: the parameters of the published cases.
    published_cases: Sequence[Mapping[str, Any]]
    # `case` takes every parameter by name, and `setup` takes the `params` of the Case that it gives.
    case: Callable[..., Case]
    setup: Callable[..., Any]
    variants: Mapping[str, Prepare]
    # Further variants that show what a part of the change, or a modelling choice, is worth.
    ablations: Mapping[str, Prepare] = field(default_factory=dict)
    # The functions whose source tells each variant from the others.
    sources: Mapping[str, Sequence[Callable[..., Any]]] = field(default_factory=dict)
    # Runs that ship beside that of the published cases: part name to the arguments of `run`.
    recordings: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    check: Check = None
    metrics: Sequence[str] = ("time",)
    _: KW_ONLY
    # What sets this apart from the study as it ships, so that a panel keeps their runs apart.
    identity: Mapping[str, str] | None = None
    your_turn: YourTurn | None = None
    parts: StudyParts | None = None
    # The ablations that leave out work which the variants do, so that `best` is not held to their time.
    saving_work: Sequence[str] = ()
    joined: Mapping[str, Any] = field(default_factory=dict)  # the reader's kernels among the variants
    claim: Claim = NO_CLAIM  # A study in the catalog gets its own from data/published.
    file: StudyFile | None = None  # set by `xlalab.study(path)`

    def __post_init__(self) -> None:
        in_catalog = getattr(self.case, "__module__", None) == f"{CATALOG}.{self.name}"
        if in_catalog and self.claim is NO_CLAIM:
            object.__setattr__(self, "claim", shipped_claim(self.name))
        self._check_functions()
        self._check_declarations()

    def __repr__(self) -> str:
        return f"<study {self.name}: {self.question}>"

    @property
    def ships(self) -> bool:
        """Whether it is one of xlalab's, or was made from one. A user's study may share only the name."""
        return self.name in names() and self.claim is not NO_CLAIM and self.claim is shipped_claim(self.name)

    @property
    def releases(self) -> Releases | None:
        """XLA's own, on either side of the change."""
        return Releases(**self.claim.releases) if self.claim.releases else None

    def recorded(self, part: str | None = None) -> "Results":
        """A run that ships: of the published cases, "real", "history", or a part in `recordings`."""
        from xlalab.results import Results, runfile

        if not self.has_recording(part):
            what = f"recording called {part!r}" if part else "recording"
            raise InputError(f"the study {self.name} has no {what}: use the results of study.run()")
        path = self.recording_path(part)
        header, records = runfile.parse(gzip.decompress(path.read_bytes()).decode(), str(path))
        return Results(replace(header, recorded=True), records, path)

    def save_recording(self, results: "Results", part: str | None = None) -> None:
        from xlalab.results import runfile

        (path := self.recording_path(part)).parent.mkdir(exist_ok=True)
        path.write_bytes(gzip.compress(runfile.as_text(results.header, results.records).encode(), mtime=0))

    def has_recording(self, part: str | None = None) -> bool:
        return self.ships and self.recording_path(part).exists()

    def recording_path(self, part: str | None = None) -> Path:
        return paths.DATA / "recorded" / f"{self.name}{f'-{part}' if part else ''}.jsonl.gz"

    @property
    def parts_path(self) -> Path:
        return self.recording_path().with_name(f"{self.name}-parts.json")

    def experiment(self, grid: Grid | None = None, variants: Iterable[str] | None = None) -> Experiment:
        """The published cases, or every combination in `grid` with defaults for the other parameters."""
        self._refuse_edits()
        cases = {case.name: case for case in map(self._case, self._points(grid))}
        shares_name = self.name in names() and not self.ships
        return Experiment(
            self.name,
            list(cases.values()),
            self.setup,
            self._chosen(variants),
            check=self.check,
            writes_arguments=True,
            timeout=_TIMEOUT,
            metrics=self.metrics,
            identity=self.identity or ({"(own study)": self.name} if shares_name else None),
        )

    def run(
        self,
        grid: Grid | None = None,
        *,
        variants: Iterable[str] | None = None,
        preset: str = "quick",
        margin: float = DEFAULT_MARGIN,
        out: str | Path | None = None,
        resume: bool = False,
        overwrite: bool = False,
    ) -> "Results":
        from xlalab.measure.run import Run

        refuse_run_while_loading()
        experiment = self.experiment(grid, variants)
        return Run(experiment, preset, margin, out, resume=resume, overwrite=overwrite).execute()

    def joined_by(self, **kernels: Any) -> "Study":
        """This study with your numba kernels as further variants. Its notebook says what they are given."""
        return joined(self, kernels)

    def panel(self) -> Any:
        from xlalab.widgets import study_panel

        return study_panel(self)

    def explain(self, *, variants: Iterable[str] | None = None, **params: Any) -> Any:
        from xlalab.explanation import explain_study

        return explain_study(self, params, variants)

    def parameter(self, name: str) -> Parameter:
        by_name = {parameter.name: parameter for parameter in self.parameters}
        if name not in by_name:
            raise unknown("parameter", name, by_name)
        return by_name[name]

    def _check_functions(self) -> None:
        for what, given in (("variants", self.variants), ("ablations", self.ablations)):
            if not (isinstance(given, Mapping) and all(isinstance(name, str) for name in given)):
                raise InputError(f'{what} are functions by name, such as {{"old": f, "new": g}}')
            for name in (name for name, prepare in given.items() if is_dispatcher(prepare)):
                raise InputError(
                    f"{name} is a kernel: a study wants its call, as lambda x: Call(kernel, (x,))"
                )
        if len(self.variants) < 2:
            raise InputError("a study needs two variants or more")
        for name in (name for name in self.ablations if name in self.variants):
            raise InputError(f"{name} is the name of a variant and of an ablation")
        listed = self.sources.values() if isinstance(self.sources, Mapping) else [None]
        if not all(isinstance(functions, Iterable) for functions in listed):
            raise InputError('sources are lists of functions by variant, such as {"old": [f], "new": [g]}')
        for name, function in (("case", self.case), *self._functions().items()):
            if not callable(function):
                raise InputError(f"{name} must be a function, not a {type(function).__name__}")

    def _check_declarations(self) -> None:
        if not (isinstance(self.name, str) and self.name.strip()):
            raise InputError(f"a study's name is some text, not {self.name!r}")
        if not _is_list_of(Parameter, self.parameters):
            raise InputError("parameters is a list of Size and Choice")
        if len({parameter.name for parameter in self.parameters}) < len(self.parameters):
            raise InputError("two parameters have the same name")
        if not (_is_list_of(Mapping, self.published_cases) and self.published_cases):
            raise InputError('published_cases lists the cases of a plain run, such as [{"n": 64}]')
        if not (_is_list_of(str, self.metrics) and self.metrics and {*self.metrics} <= {*METRICS}):
            raise InputError(f"metrics is a list of any of {', '.join(METRICS)}, not {self.metrics!r}")
        if not isinstance(self.claim, Claim):
            raise InputError(f"claim must be a Claim, not a {type(self.claim).__name__}")
        if self.claim.has_figures and not self.ships and not {"old", "new"} <= {*self.variants}:
            raise InputError("a claim is about the variants called old and new, so the study needs both")

    def _functions(self) -> dict[str, Callable[..., Any]]:
        return {**self.variants, **self.ablations, "the set-up": self.setup}

    def _refuse_edits(self) -> None:
        if self.file:
            self.file.refuse_edited()
        elif not self.ships:
            functions = self._functions()
            edits_since(Fingerprint(functions), functions)

    def _case(self, point: Mapping[str, Any]) -> Case:
        try:
            case = self.case(**point)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"the study's case function fails on {point}: {one_line(error)}") from error
        if not isinstance(case, Case):
            raise InputError(f"the study's case function must return a Case, not a {type(case).__name__}")
        return case

    def _points(self, grid: Grid | None) -> list[dict[str, Any]]:
        defaults = {parameter.name: parameter.default for parameter in self.parameters}
        if not grid:
            return [defaults | dict(point) for point in self.published_cases]
        axes = {name: list(map(self.parameter(name).checked, as_values(name, grid[name]))) for name in grid}
        return [defaults | point for point in combinations(axes)]

    def _chosen(self, given: Iterable[str] | None) -> dict[str, Prepare]:
        if given is None:
            return dict(self.variants)
        offered = {**self.variants, **self.ablations}
        chosen = list(dict.fromkeys(given.split(",") if isinstance(given, str) else given))
        for name in chosen:
            if name not in offered:
                raise unknown("variant", name, offered)
        if len(chosen) < 2:
            raise InputError(f"a comparison needs two variants; choose from {', '.join(offered)}")
        return {name: offered[name] for name in chosen}


def _is_list_of(kind: Any, given: Any) -> bool:
    return isinstance(given, Sequence) and all(isinstance(item, kind) for item in given)
