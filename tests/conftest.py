from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from hypothesis import settings

from subcube.cli.main import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets beside the checkout; tests that need it skip without it."""
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public data sets are not beside the checkout")
    return folder


@pytest.fixture
def run():
    """Run the command in this process; an exception that would be a traceback fails the test."""
    return lambda *args, **options: CliRunner().invoke(
        main, list(map(str, args)), catch_exceptions=False, **options
    )
