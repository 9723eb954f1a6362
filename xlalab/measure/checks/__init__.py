"""What is checked before a variant is timed: its answer, its inputs and its code."""
