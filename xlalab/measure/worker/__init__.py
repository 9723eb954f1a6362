"""The process that runs kernels, its messages, its watchdog and the lock."""
