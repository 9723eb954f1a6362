import os

import pytest
from hypothesis import HealthCheck, settings

from tests.matrix import WHOLE

settings.register_profile(
    "xlalab",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100 if WHOLE else 25,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("xlalab")


@pytest.fixture(scope="session", autouse=True)
def private_home(tmp_path_factory):
    """Keeps the tests' runs out of the user's data folder."""
    os.environ["XLALAB_HOME"] = str(tmp_path_factory.mktemp("home"))


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call():
    """A variable that differs for each test would start a new worker for each."""
    os.environ["PYTEST_CURRENT_TEST"] = "xlalab"
    return (yield)
