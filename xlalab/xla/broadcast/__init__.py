"""XLA's Literal::Broadcast, built from a description of the change that specialised it on element size."""

from xlalab.xla.broadcast.arrays import broadcast

__all__ = ["broadcast"]
