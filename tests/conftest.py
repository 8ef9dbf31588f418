import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from typing import NamedTuple

import pytest

from crnlang.cli import main

RECURSION_LIMIT = sys.getrecursionlimit()


def pytest_addoption(parser):
    parser.addoption("--corpus", type=Path, help="the folder of public test files; adds the tests that read it")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--corpus") is None:
        config.hook.pytest_deselected(items=[item for item in items if "corpus" in item.fixturenames])
        items[:] = [item for item in items if "corpus" not in item.fixturenames]


@pytest.fixture(autouse=True)
def usual_recursion_limit():
    """Some peers raise it for the whole process."""
    sys.setrecursionlimit(RECURSION_LIMIT)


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
