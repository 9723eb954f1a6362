"""What the source of a notebook's cell says about names. Nothing in it is run."""

import ast
import contextlib
import functools
import inspect
import warnings
from collections.abc import Mapping
from typing import Any


def _tree(cell: str) -> ast.Module:
    with (
        contextlib.suppress(SyntaxError, ValueError, RecursionError),
        warnings.catch_warnings(action="ignore"),
    ):
        return ast.parse(cell)
    return ast.Module([], [])


@functools.cache
def bound_in(cell: str) -> dict[str, bool]:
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
def labelled_in(cell: str) -> list[tuple[Any, str]]:
    """Each `"label": name`, `label=name` and `mapping["label"] = name`. A name may be a path."""
    pairs: list[tuple[Any, ast.expr]] = []
    for node in ast.walk(_tree(cell)):
        match node:
            case ast.Dict(keys, values):
                pairs += [
                    (k.value, v) for k, v in zip(keys, values, strict=True) if isinstance(k, ast.Constant)
                ]
            case ast.keyword(label, value) | ast.Assign([ast.Subscript(slice=ast.Constant(label))], value):
                pairs.append((label, value))
    paths = ast.Name | ast.Attribute | ast.Subscript
    return [(label, ast.unparse(value)) for label, value in pairs if isinstance(value, paths)]


def value_at(path: str, namespace: Mapping[str, Any]) -> Any:
    """What `name`, `Class.method` or `table["key"]` holds, or None."""
    return (
        namespace.get(path) if path.isidentifier() else _follow(ast.parse(path, mode="eval").body, namespace)
    )


def _follow(node: ast.expr, namespace: Mapping[str, Any]) -> Any:
    match node:
        case ast.Name(name):
            return namespace.get(name)
        case ast.Attribute(owner, name):
            found = inspect.getattr_static(_follow(owner, namespace), name, None)
            return found.__func__ if isinstance(found, staticmethod) else found
        case ast.Subscript(owner, ast.Constant(key)):
            container: Any = _follow(owner, namespace)
            with contextlib.suppress(LookupError, TypeError):
                return container[key] if type(container) in (dict, list, tuple) else None
    return None
