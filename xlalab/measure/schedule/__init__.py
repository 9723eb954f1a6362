"""What is timed when: passes over the cases, rounds within a visit, and the state of the core."""
