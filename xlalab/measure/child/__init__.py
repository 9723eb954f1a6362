"""The child process that runs measured code: a worker, a guest, or a fork of either or of the caller."""
