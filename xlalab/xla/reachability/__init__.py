"""Which instruction depends on which: XLA's HloReachabilityMap, and a smaller, faster design."""

from xlalab.xla.reachability.graph import Graph
from xlalab.xla.reachability.reachability_map import ReachabilityMap, build, identity

__all__ = ["Graph", "ReachabilityMap", "build", "identity"]
