"""The code of a git revision, the working tree or a release, each in an environment of its own."""
