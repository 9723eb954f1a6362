"""What a call costs besides time: memory, and compiling."""
