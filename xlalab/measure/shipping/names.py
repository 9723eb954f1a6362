"""What the names in a notebook have meant, so that an edit is noticed however its function was bound."""

import ast
import contextlib
import functools
import inspect
import sys
import traceback
import warnings
import weakref
from collections.abc import Callable, Mapping
from typing import Any

Namespace = dict[str, Any]


class Names:
    """Remembers each function and class that a namespace's names have held."""

    def __init__(self, namespace: Namespace) -> None:
        self.namespace = namespace
        self._held: dict[int, tuple[Callable[[], Any], dict[str, None]]] = {}

    def look(self) -> None:
        """Take note of what the names hold now. A loop's variables name nothing in particular."""
        in_loops = {name: looped for cell in self._cells() for name, looped in _bound_in(cell).items()}
        self._held = {key: entry for key, entry in self._held.items() if entry[0]() is not None}
        for name, value in list(self.namespace.items()):
            if callable(value) and not (in_loops.get(name) or _is_automatic(name)):
                self._held.setdefault(id(value), (_reference(value), {}))[1][name] = None

    def ever(self, value: Any) -> list[str]:
        """The names that have held it."""
        reference, names = self._held.get(id(value), (lambda: None, {}))
        return list(names) if reference() is value else []

    def now(self, value: Any) -> list[str]:
        return [name for name in self.ever(value) if self.namespace.get(name) is value]

    def of_container(self, container: Any) -> str | None:
        held = (name for name, value in list(self.namespace.items()) if value is container)
        return next((name for name in held if not _is_automatic(name)), None)

    def written_beside(self, label: str, value: Any) -> str | None:
        """The value's name where the notebook last gave it this label, as in `{"new": kernel}`."""
        pairs = (pair for cell in reversed(self._cells()) for pair in reversed(_labelled_in(cell)))
        return next((name for key, name in pairs if key == label and name in self.ever(value)), None)

    def _cells(self) -> list[str]:
        shell = _shell()
        return (
            list(shell.history_manager.input_hist_parsed) if shell and shell.user_ns is self.namespace else []
        )


_known: list[Names] = []


def names_around(functions: Mapping[str, Any]) -> Names | None:
    """Of the notebook or prompt that these come from, or that is calling. A script has no edits to follow."""
    frames = (frame for frame, _ in traceback.walk_stack(None))
    caller = next(
        (f.f_globals for f in frames if not f.f_globals.get("__name__", "").startswith("xlalab")), {}
    )
    homes = [getattr(inspect.unwrap(getattr(f, "py_func", f)), "__globals__", {}) for f in functions.values()]
    shell = _shell()
    for namespace in (*([shell.user_ns] if shell else []), *homes, caller):
        if namespace.get("__name__") == "__main__" and (shell or "__file__" not in namespace):
            return _names_of(namespace)
    return None


def watch_notebook() -> None:
    """From now on, look after every cell."""
    if shell := _shell():
        names = _names_of(shell.user_ns)
        shell.events.register("post_run_cell", lambda *_: names.look())


def _names_of(namespace: Namespace) -> Names:
    if not (names := next((known for known in _known if known.namespace is namespace), None)):
        _known.append(names := Names(namespace))
    names.look()
    return names


def _shell() -> Any:
    return ipython.get_ipython() if (ipython := sys.modules.get("IPython")) else None


def _is_automatic(name: str) -> bool:
    """IPython keeps results in `_`, `__` and `_12`."""
    return not name.strip("_0123456789")


def _reference(value: Any) -> Callable[[], Any]:
    try:
        return weakref.ref(value)
    except TypeError:
        return lambda: value


def _tree(cell: str) -> ast.Module:
    with (
        contextlib.suppress(SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.parse(cell)
    return ast.Module([], [])


@functools.cache
def _bound_in(cell: str) -> dict[str, bool]:
    """The names that a cell binds, each with whether it last does so in a loop."""
    bound: dict[str, bool] = {}

    def visit(node: ast.AST, in_loop: bool) -> None:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            bound[node.name] = in_loop
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            bound[node.id] = in_loop
        elif not isinstance(node, ast.comprehension | ast.Lambda):
            for child in ast.iter_child_nodes(node):
                visit(child, in_loop or isinstance(node, ast.For | ast.While))

    visit(_tree(cell), False)
    return bound


@functools.cache
def _labelled_in(cell: str) -> list[tuple[Any, str]]:
    """Each `"label": name`, `label=name` and `mapping["label"] = name`."""
    pairs: list[tuple[Any, ast.expr]] = []
    for node in ast.walk(_tree(cell)):
        match node:
            case ast.Dict(keys, values):
                pairs += [
                    (k.value, v) for k, v in zip(keys, values, strict=True) if isinstance(k, ast.Constant)
                ]
            case ast.keyword(label, value) | ast.Assign([ast.Subscript(slice=ast.Constant(label))], value):
                pairs.append((label, value))
    return [(label, value.id) for label, value in pairs if isinstance(value, ast.Name)]
