"""The program that XLA runs for one JAX variant, and what is in it. Runs in the worker."""

import re
import sys
from collections import Counter
from dataclasses import dataclass
from typing import Any

from xlalab.errors import XlalabError
from xlalab.measure.experiment import Call, Experiment
from xlalab.xla.hlo import Computation, Instruction, parse

_ATTRIBUTES_LEFT_OUT = ("metadata", "backend_config", "frontend_attributes")


@dataclass(frozen=True)
class JaxProgram:
    text: str  # the optimised HLO, without source locations
    opcodes: dict[str, int]  # in all its computations
    summary: dict[str, float | None]


def read_program(call: Call, experiment: Experiment) -> JaxProgram:
    compiled = _compiled(call)
    module = parse(compiled.as_text())
    opcodes = Counter(each.opcode for computation in module.computations for each in computation.instructions)
    cost, memory = compiled.cost_analysis() or {}, compiled.memory_analysis()
    summary = {
        "instructions": opcodes.total(),
        "fusions": opcodes["fusion"],
        # XLA gives -1 for a call into a library, whose cost it does not know.
        "flops": flops if (flops := cost.get("flops", 0)) >= 0 else None,
        "transcendentals": count if (count := cost.get("transcendentals", 0)) >= 0 else None,
        "temporary bytes": memory and memory.temp_size_in_bytes,
    }
    computations = sorted(module.computations, key=lambda each: each is not module.entry)
    return JaxProgram("\n\n".join(map(_listing, computations)), dict(opcodes), summary)


def line_key(line: str) -> str:
    """XLA numbers its names in the order of their making, which says nothing about the program."""
    return re.sub(r"(%[A-Za-z_-]+)[\w.-]*", r"\1", line)


def _compiled(call: Call) -> Any:
    kernel: Any = call.kernel
    if not (jax := sys.modules.get("jax")):
        raise XlalabError("it does not use JAX")
    if isinstance(kernel, jax.stages.Compiled):
        return kernel
    if isinstance(kernel, jax.stages.Wrapped):
        return kernel.lower(*call.args).compile()
    # Jitting it here would show a program that is never timed. One jitted call within it can be shown.
    arrays = {i: each for i, each in enumerate(call.args) if not isinstance(each, int | float | str)}
    try:
        steps = jax.make_jaxpr(lambda own: kernel(*(own.get(i, a) for i, a in enumerate(call.args))))(
            arrays
        ).eqns
    except Exception:
        steps = []
    if len(steps) != 1 or steps[0].primitive.name not in ("jit", "pjit"):
        raise XlalabError("it is not one jitted function, so it has no single HLO program")
    from jax.extend.core import jaxpr_as_fun

    inner = steps[0].params["jaxpr"]
    return (
        jax.jit(jaxpr_as_fun(inner))
        .lower(*(jax.ShapeDtypeStruct(a.shape, a.dtype) for a in inner.in_avals))
        .compile()
    )


def _listing(computation: Computation) -> str:
    return "\n".join([f"%{computation.name}:", *map(_line, computation.instructions)])


def _line(instruction: Instruction) -> str:
    inside = instruction.literal or ", ".join(f"%{operand.name}" for operand in instruction.operands)
    attributes = (f", {k}={v}" for k, v in instruction.attributes.items() if k not in _ATTRIBUTES_LEFT_OUT)
    number = "" if instruction.parameter_number is None else instruction.parameter_number
    call = f"{instruction.opcode}({inside}{number})"
    return f"  %{instruction.name} = {instruction.shape} {call}{''.join(attributes)}"
