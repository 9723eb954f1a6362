"""A function's source as the compiler sees it, with what its factory has bound filled in."""

import ast
import contextlib
import functools
import inspect
import types
from collections.abc import Mapping, Sequence
from typing import Any

from xlalab.jit import decorated
from xlalab.jit.functions import own_attribute
from xlalab.measure.shipping.origins import is_installed


def plain_function(function: Any) -> Any:
    """The Python function under any partials and any libraries' decorators."""
    while isinstance(function, functools.partial):
        function = function.func
    if decorated.is_intrinsic(function):
        return decorated.intrinsic_definition(function)
    if not hasattr(function, "__wrapped__"):  # `functools.wraps` may have copied another's `py_func`.
        function = getattr(function, "py_func", function)
    return inspect.unwrap(function, stop=_is_users)


def _is_users(function: Any) -> bool:
    return inspect.isfunction(function) and not is_installed(function.__globals__.get("__name__"))


def closure_of(function: types.FunctionType) -> dict[str, Any]:
    bound = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):  # The factory did not set this one.
            bound[name] = cell.cell_contents
    return bound


def source_as_compiled(function: Any, callees: Mapping[str, str]) -> str:
    """Without the branches that its switches rule out, and with these callees under other names."""
    plain = plain_function(function)
    text = _written(plain)
    if plain is function or not inspect.isfunction(plain):  # Plain Python reads its variables as it runs.
        return text
    bound = closure_of(plain)
    with contextlib.suppress(SyntaxError):  # a lambda within a longer statement
        for name in _local_names(ast.parse(text)):
            bound.pop(name, None)
        text = _renamed(text, {name: own for name, own in callees.items() if name in bound})
        if switches := {name: value for name, value in bound.items() if isinstance(value, bool)}:
            text = ast.unparse(_Folder(switches).visit(ast.parse(text)))
    return text


def own_names(functions: Sequence[Any]) -> list[dict[str, str]]:
    """For each function, the own names of the callees that its factory has bound.

    A name that is taken in one function is used in none, or a diff would show a change that is not there.
    """
    plains = [plain_function(function) for function in functions]
    found = [
        {
            name: value.py_func.__name__
            for name, value in closure_of(plain).items()
            if _has_telling_name(value)
        }
        if inspect.isfunction(plain)
        else {}
        for plain in plains
    ]
    taken = {"<lambda>"}
    for plain, callees in zip(plains, found, strict=True):
        if callees:
            taken |= {*callees.values()} & {*plain.__code__.co_varnames, *plain.__code__.co_names}
    return [{name: own for name, own in callees.items() if own not in taken} for callees in found]


def _written(plain: Any) -> str:
    # Given a function, `getsource` would look under the user's decorators too.
    code = plain.__code__ if inspect.isfunction(plain) else plain
    if getattr(code, "co_name", None) == "<lambda>" and (node := _lambda_of(code)):
        return ast.unparse(node)
    # `textwrap.dedent` would be stopped by a comment or a string's line at the margin.
    lines = inspect.getsource(code).rstrip().split("\n")
    indent = lines[0].removesuffix(lines[0].lstrip())
    return "\n".join(line.removeprefix(indent) for line in lines)


def _lambda_of(code: types.CodeType) -> ast.Lambda | None:
    """`getsource` gives whole lines, which may hold other variants' lambdas as well."""
    try:
        tree = ast.parse("".join(inspect.findsource(code)[0]))
    except SyntaxError:
        return None
    spans: list[Any] = [span for span in code.co_positions() if None not in span]
    starts = [(line, column) for line, _, column, end in spans if column or end]

    def holds_code(body: Any) -> bool:
        return any(
            (body.lineno, body.col_offset) <= at < (body.end_lineno, body.end_col_offset) for at in starts
        )

    found = [node for node in ast.walk(tree) if isinstance(node, ast.Lambda) and holds_code(node.body)]
    return found[-1] if found else None  # the innermost


def _local_names(tree: ast.AST) -> set[str]:
    """An inner function or a comprehension may give the name of a bound variable to one of its own."""
    nodes = list(ast.walk(tree))
    stored = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
    return stored | {node.arg for node in nodes if isinstance(node, ast.arg)}


def _has_telling_name(value: Any) -> bool:
    """A factory gives one name to all the out-of-line functions that it makes, which may call each other."""
    function = own_attribute(value, "py_func")
    return bool(function) and not (hasattr(value, "prototype") and "<locals>" in function.__qualname__)


def _renamed(text: str, names: Mapping[str, str]) -> str:
    """Edits the text in place, since `ast.unparse` would lose its comments."""
    lines = text.encode().splitlines()  # A node's columns count bytes.
    uses = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Name) and node.id in names]
    for use in sorted(uses, key=lambda node: -node.col_offset):
        line = lines[use.lineno - 1]
        lines[use.lineno - 1] = line[: use.col_offset] + names[use.id].encode() + line[use.end_col_offset :]
    return b"\n".join(lines).decode()


class _Folder(ast.NodeTransformer):
    def __init__(self, switches: Mapping[str, bool]) -> None:
        self._switches = switches

    def generic_visit(self, node: Any) -> Any:
        super().generic_visit(node)
        if getattr(node, "body", None) == []:
            node.body = [ast.Pass()]
        return node

    def visit_Name(self, node: ast.Name) -> Any:
        return ast.Constant(self._switches[node.id]) if node.id in self._switches else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        self.generic_visit(node)
        if isinstance(node.op, ast.Not) and isinstance(node.operand, ast.Constant):
            return ast.Constant(not node.operand.value)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        self.generic_visit(node)
        first, *rest = node.values
        if not isinstance(first, ast.Constant):
            return node
        if bool(first.value) != isinstance(node.op, ast.And):
            return first
        return rest[0] if len(rest) == 1 else ast.BoolOp(node.op, rest)

    def visit_If(self, node: Any) -> Any:
        self.generic_visit(node)
        if isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        return node

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        return self.visit_If(node)
