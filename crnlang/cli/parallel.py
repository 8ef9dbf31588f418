"""The options of every command that can spread its work."""

from __future__ import annotations

import argparse

from crnlang.cli.common import count


def add_parallel(parser: argparse.ArgumentParser) -> None:
    """Adds `options.workers` and `options.scheduler`."""
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--workers", metavar="N", type=count, help="cores to use (default: all)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at tcp://HOST:PORT")
