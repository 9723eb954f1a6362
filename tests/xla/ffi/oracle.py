"""jax, which is optional for users and required in CI."""

import importlib

import pytest

from tests.matrix import WHOLE

jax = importlib.import_module("jax") if WHOLE else pytest.importorskip("jax")
