import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from crnlang.cli import main

RECURSION_LIMIT, PRINT_OPTIONS = sys.getrecursionlimit(), np.get_printoptions()


def pytest_addoption(parser):
    parser.addoption("--corpus", type=Path, help="the folder of public test files; adds the tests that read it")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--corpus") is None:
        config.hook.pytest_deselected(items=[item for item in items if "corpus" in item.fixturenames])
        items[:] = [item for item in items if "corpus" not in item.fixturenames]


@pytest.fixture(autouse=True)
def usual_settings():
    """Some peers change these for the whole process."""
    sys.setrecursionlimit(RECURSION_LIMIT)
    np.set_printoptions(**PRINT_OPTIONS)


@pytest.fixture(scope="session")
def corpus(request):
    return request.config.getoption("--corpus").resolve(strict=True)


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli():
    """Runs the command line in this process."""

    def run(*arguments):
        with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
            try:
                status = main([str(argument) for argument in arguments])
            except SystemExit as stop:
                status = stop.code
        return Outcome(status, out.getvalue(), err.getvalue())

    return run
