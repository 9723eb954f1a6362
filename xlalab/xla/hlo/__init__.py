"""HLO modules, read from the text that JAX and XLA print."""

from xlalab.xla.hlo.files import load
from xlalab.xla.hlo.lowering import from_jax
from xlalab.xla.hlo.module import Computation, Instruction, Module
from xlalab.xla.hlo.parser import parse
from xlalab.xla.hlo.source import ParseError

__all__ = ["Computation", "Instruction", "Module", "ParseError", "from_jax", "load", "parse"]
