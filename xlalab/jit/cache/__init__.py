"""xlalab's own kernels, kept on disk between workers. A user's code is always compiled anew."""
