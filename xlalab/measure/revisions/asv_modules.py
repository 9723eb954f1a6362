"""Which modules of an asv suite a filter needs. They are read, and not imported."""

import ast
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path

_BENCHMARK = re.compile(r"(?i)(time|timeraw|peakmem|mem|track)(_|(?-i:[A-Z]))")
_TOKEN = re.compile(r"\\.|\[\^?\]?(?:\\.|[^]\\])*\]|.", re.S)  # of a regular expression


def modules_for(root: Path, wanted: re.Pattern[str]) -> list[str] | None:
    """Those that could hold a match, by their names or their text. None if only importing all would tell."""
    sources = {_name(file, root): file.read_text(errors="replace") for file in sorted(root.rglob("*.py"))}
    trees = {module: _parsed(source) for module, source in sources.items()}
    classes = defaultdict(list)
    for node in (
        node for tree in trees.values() for node in ast.walk(tree) if isinstance(node, ast.ClassDef)
    ):
        classes[node.name].append(node)
    found = set()
    for branch, has_parameters in _branches(wanted.pattern):
        try:
            pattern = re.compile(branch, wanted.flags)
        except re.error:
            return None
        by_name = {m for m, tree in trees.items() if any(map(pattern.search, _names(m, tree, classes)))}
        if not (branch and by_name):
            return None
        found |= by_name
        if not has_parameters:
            found |= {m for m, tree in trees.items() if any(map(pattern.search, _short_literals(tree)))}
    return sorted(found)


def _branches(pattern: str) -> Iterator[tuple[str, bool]]:
    """Each alternative up to its parameters, which the text does not tell, and whether it has some.

    Parameters that start within a group leave it open, so that it does not compile.
    """
    branch, has_parameters, depth = "", False, 0
    for token in (*_TOKEN.findall(pattern), "|"):
        if token == "|" and not depth:
            yield branch, has_parameters
            branch, has_parameters = "", False
            continue
        depth += (token == "(") - (token == ")")
        has_parameters |= token in (r"\(", "[(]")
        branch += "" if has_parameters else token


def _short_literals(tree: ast.Module) -> Iterator[str]:
    texts = (repr(node.value) for node in ast.walk(tree) if isinstance(node, ast.Constant))
    return (text for text in texts if len(text) < 60)


def _name(file: Path, root: Path) -> str:
    return ".".join(file.relative_to(root).with_suffix("").parts).removesuffix("__init__").rstrip(".")


def _parsed(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except (SyntaxError, ValueError):
        return ast.Module([], [])


def _names(module: str, tree: ast.Module, classes: Mapping[str, list[ast.ClassDef]]) -> Iterator[str]:
    prefix = f"{module}." if module else ""
    yield prefix
    for node in ast.walk(tree):
        name = getattr(node, "name", None) or getattr(node, "id", None)
        if isinstance(node, ast.FunctionDef | ast.alias | ast.Name) and _BENCHMARK.match(name or ""):
            yield f"{prefix}{name}"
        if isinstance(node, ast.ClassDef | ast.alias):
            yield from (f"{prefix}{name}.{method}" for method in _methods(str(name), classes, set()))


def _methods(name: str, classes: Mapping[str, list[ast.ClassDef]], seen: set[str]) -> Iterator[str]:
    seen.add(name)
    for own in classes.get(name, ()):
        members = (getattr(node, "name", None) or getattr(node, "id", "") for node in ast.walk(own))
        yield from filter(_BENCHMARK.match, members)
        for base in {ast.unparse(base).rpartition(".")[2] for base in own.bases} - seen:
            yield from _methods(base, classes, seen)
