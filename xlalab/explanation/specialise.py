"""A function's source as the compiler sees it, once its switches are constants."""

import ast
from collections.abc import Mapping
from typing import Any


def specialised(source: str, switches: Mapping[str, bool]) -> str:
    """Without those parameters, and without the branches that they rule out."""
    return ast.unparse(_Folder(switches).visit(ast.parse(source)))


class _Folder(ast.NodeTransformer):
    def __init__(self, switches: Mapping[str, bool]) -> None:
        self._switches = switches

    def visit_arguments(self, node: ast.arguments) -> Any:
        kept = [pair for pair in zip(node.kwonlyargs, node.kw_defaults, strict=True) if self._stays(pair[0])]
        node.kwonlyargs, node.kw_defaults = [name for name, _ in kept], [default for _, default in kept]
        node.args = node.args if node.defaults else list(filter(self._stays, node.args))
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

    def _stays(self, argument: ast.arg) -> bool:
        return argument.arg not in self._switches
