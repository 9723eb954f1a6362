"""Diagrams of the studies' data structures, drawn from live data."""
