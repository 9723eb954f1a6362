"""A `%%compare` cell as a sweep: its expressions are the variants, and the data they read is the input."""

import ast
import builtins
import dis
import inspect
import symtable
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from xlalab.errors import InputError, one_line
from xlalab.jit.functions import (
    all_code,
    evaluates_text,
    global_names,
    is_data,
    names_in,
    texts_of,
)
from xlalab.measure.shipping.fingerprint import Fingerprint
from xlalab.measure.sweep import sweep
from xlalab.results import Results
from xlalab.results.notes import note

_OPTIONS = [p.name for p in inspect.signature(sweep).parameters.values() if p.kind == p.KEYWORD_ONLY]
_DEFINITIONS = ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef
_FILE = "<compare>"


def compare_cell(line: str, cell: str, notebook: Mapping[str, Any]) -> Results:
    scope = dict(notebook)  # What the cell binds stays out of the notebook.
    given = _first_line(line, scope)
    options = {name: value for name, value in given.items() if name in _OPTIONS}
    grid = {name: value for name, value in given.items() if name not in _OPTIONS}
    statements, expressions = _parts(textwrap.dedent(cell))
    statements = _without_definitions(statements, set(grid), scope)

    needed, made = _read_and_bound(statements)
    read = {name for expression in expressions.values() for name in _read_and_bound([expression])[0]}
    # Text such as pandas' "v > @limit" reads names too.
    in_text = _named_in_text([*statements, *expressions.values()], scope) & {*grid, *made}
    read |= in_text
    if unused := [name for name in grid if name not in needed | read]:
        raise InputError(
            f"the cell does not use {unused[0]}, and it is not one of the options ({', '.join(_OPTIONS)})"
        )
    outer = (needed | (read - made)) - set(grid)
    parameters = [*grid, *({"rng"} & outer - {*scope, *made})]
    if missing := sorted(outer - {*scope, *made, *parameters, *vars(builtins)}):
        raise InputError(f"{missing[0]} is not defined in the notebook or the cell")

    # The notebook's data is passed as arguments, so that it is checked for changes, copied and moved like any
    # input.
    own = made | set(parameters)
    _refuse_other_meaning(read - own, own, scope)
    _refuse_other_meaning(needed - own, set(grid), scope)
    arguments = ", ".join(sorted(name for name in read if name in own or is_data(scope.get(name, print))))
    rebound = [f"{name}={name}" for name in sorted(outer & made & set(scope))]
    definition: Any = ast.parse(
        f"def setup({', '.join([*parameters, *rebound])}): return ({arguments}{',' * bool(arguments)})"
    )
    # Text that is evaluated in a nested function sees only its own names and the globals.
    published = [ast.parse(f"globals()[{name!r}] = {name}").body[0] for name in sorted(in_text)]
    definition.body[0].body[:0] = [*statements, *published]
    made_here: dict[str, Any] = {}
    exec(compile(definition, _FILE, "exec"), scope, made_here)
    variants = {
        label: eval(compile(f"lambda {arguments}: ({ast.unparse(expression)})", _FILE, "eval"), scope)
        for label, expression in expressions.items()
    }
    results = sweep(variants, made_here["setup"], grid, **options)
    remarks = [note("unread_assignment", line=ast.unparse(each)) for each in _unread(statements, read)]
    return Results(results.header, [*results.records, *remarks], results.path)


def _unread(statements: Sequence[ast.stmt], read_at_last: set[str]) -> Iterator[ast.stmt]:
    """The assignments to names that nothing reads, which were most likely meant to be timed."""
    for place, statement in enumerate(statements):
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            parts = [node for target in targets for node in ast.walk(target)]
            later = {name for each in statements[place + 1 :] for name in _read_and_bound([each])[0]}
            names = {node.id for node in parts if isinstance(node, ast.Name)}
            stores_inside = any(isinstance(node, ast.Attribute | ast.Subscript) for node in parts)
            if not (stores_inside or names & (later | read_at_last)):
                yield statement


def _first_line(line: str, scope: dict[str, Any]) -> dict[str, Any]:
    try:
        return dict(eval(f"(lambda **given: given)({line}\n)", scope))
    except (SyntaxError, TypeError):
        raise InputError(
            f"the first line takes name=value pairs, such as n=[10, 1000], check=False; not {line!r}"
        ) from None
    except Exception as error:
        raise InputError(f"in the first line: {one_line(error)}") from None


def _parts(cell: str) -> tuple[list[ast.stmt], dict[str, ast.stmt]]:
    """Split a cell into its set-up statements and the expressions that end it, keyed by their text."""
    try:
        statements = ast.parse(cell).body
    except SyntaxError as error:
        raise InputError(f"line {error.lineno} of the cell is not Python: {error.msg}") from None
    start = max((i + 1 for i, each in enumerate(statements) if not isinstance(each, ast.Expr)), default=0)
    if start == len(statements):
        raise InputError("end the cell with the expressions to time, one a line; an assignment is set-up")
    expressions: dict[str, ast.stmt] = {}
    for expression in statements[start:]:
        label = " ".join(map(str.strip, (ast.get_source_segment(cell, expression) or "").splitlines()))
        expressions[f"{label} #{len(expressions) + 1}" if label in expressions else label] = expression
    return statements[:start], expressions


def _without_definitions(
    statements: Sequence[ast.stmt], swept: set[str], scope: dict[str, Any]
) -> list[ast.stmt]:
    """Run the imports and definitions that need nothing from the set-up, and return the other statements.

    A function that is defined here, outside the set-up, is compiled only once.
    """
    rest: list[ast.stmt] = []
    local = swept | _read_and_bound([each for each in statements if not isinstance(each, _DEFINITIONS)])[1]
    for statement in statements:
        read, bound = _read_and_bound([statement])
        if isinstance(statement, _DEFINITIONS) and not (read & local or _calls_notebook(statement, scope)):
            exec(compile(ast.Module([statement], []), _FILE, "exec"), scope)
        else:
            rest.append(statement)
            local |= bound
    return rest


def _calls_notebook(definition: ast.AST, scope: Mapping[str, Any]) -> bool:
    """Whether running the definition calls the notebook's own functions or objects, which it could change."""
    # A base class or a metaclass may keep a register of its subclasses.
    called = [
        *getattr(definition, "bases", ()),
        *(each.value for each in getattr(definition, "keywords", ())),
    ]
    pending = [definition]
    for node in pending:
        called += [*getattr(node, "decorator_list", ()), *([node] if isinstance(node, ast.Call) else ())]
        body = node.body if isinstance(node, ast.FunctionDef) else []
        pending += [child for child in ast.iter_child_nodes(node) if child not in body]
    values = (scope.get(ast.unparse(node).partition("(")[0].partition(".")[0], print) for node in called)
    return any(is_data(value) or Fingerprint(value).functions for value in values)


def _named_in_text(statements: Sequence[ast.stmt], scope: Mapping[str, Any]) -> set[str]:
    code = compile(ast.unparse(ast.Module([*statements], [])), _FILE, "exec")
    held = (value for value in map(scope.get, global_names(code)) if isinstance(value, str))
    return names_in([*texts_of(code), *held]) if evaluates_text(code) else set()


def _refuse_other_meaning(used: set[str], own: set[str], scope: Mapping[str, Any]) -> None:
    """Raise if a function of the notebook reads a global that the cell also sets.

    The function would see the notebook's value, and not the cell's.
    """
    for name in sorted(name for name in used if callable(scope.get(name))):
        for function in Fingerprint(scope[name]).functions:
            steps = (step for code in all_code(function.__code__) for step in dis.get_instructions(code))
            clashes = own & {step.argval for step in steps if step.opname == "LOAD_GLOBAL"}
            if evaluates_text(code := function.__code__):
                clashes |= own & names_in(texts_of(code)) & scope.keys() - {*code.co_varnames}
            if clashes and function.__globals__.get("__name__") == scope.get("__name__"):
                raise InputError(
                    f"{name} reads the notebook's {min(clashes)}, not the one that this cell sets: "
                    "pass it as an argument, or use another name in the cell"
                )


def _read_and_bound(statements: Sequence[ast.stmt]) -> tuple[set[str], set[str]]:
    """The names that may be read before they are bound, and those that the statements bind."""
    read: set[str] = set()
    bound: set[str] = set()
    for statement in statements:
        table = symtable.symtable(ast.unparse(statement), _FILE, "exec")
        own = {each.get_name() for each in table.get_symbols() if each.is_assigned() or each.is_imported()}
        updated = (n.target for n in ast.walk(statement) if isinstance(n, ast.AugAssign))
        read |= {*_globals_read(table), *(own & {n.id for n in updated if isinstance(n, ast.Name)})} - bound
        bound |= own
    return read, bound


def _globals_read(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (each.get_name() for each in table.get_symbols() if each.is_referenced() and each.is_global())
    for inner in table.get_children():
        yield from _globals_read(inner)
