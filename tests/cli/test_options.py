"""An option means the same in every command."""

import argparse
import json
from collections import defaultdict

import pytest

from crnlang.cli import parser
from crnlang.cli.options import SHARED

# Released names that two commands use for different things.
DIFFERENT = {"--all", "--vary", "--method", "--profile", "--output", "-o"}


def commands(top=None):
    top = top or parser()
    groups = [one for one in top._actions if isinstance(one, argparse._SubParsersAction)]
    return [leaf for one in groups[0].choices.values() for leaf in commands(one)] if groups else [top]


def test_an_option_has_one_form_and_one_meaning():
    forms = defaultdict(set)
    for command in commands():
        for action in command._actions:
            assert action.help, f"{command.prog}: {action.dest}"
            for flag in set(action.option_strings) - DIFFERENT:
                forms[flag].add((type(action), action.metavar, action.type, action.nargs, str(action.choices)))
                assert flag not in SHARED or action.help.startswith(SHARED[flag].meaning), f"{command.prog} {flag}"
    assert [flag for flag, own in forms.items() if len(own) > 1] == []


def test_every_command_with_a_result_can_write_it_to_a_file():
    lacking = [one.prog for one in commands() if "-o" not in one.format_help().replace("[", " ").split()]
    assert lacking == ["crnlang check", "crnlang fmt", "crnlang lsp"]


@pytest.mark.parametrize(
    "call",
    [
        "polymer --select M --select mass --set M=5 --set N=4",
        "polymer --select M mass --set start(M)=5 N=4",
        "--set M=5 --set N=4 --select M --select mass polymer",
    ],
)
def test_an_option_is_repeated_or_followed_by_several_values(cli, call):
    assert cli("simulate", "--until", 1, *call.split()).out.splitlines()[:2] == ["time,M,mass", "0.0,5.0,6.0"]


def test_a_wrong_call_is_told_briefly_by_its_own_command(cli):
    outcome = cli("simulate", "polymer", "--until", 1, 2)
    first, _ = outcome.err.splitlines()
    assert (outcome.status, first) == (2, "crnlang simulate: error: unrecognized arguments: 2")
    assert cli("bw").status == 2 and "decode" in cli("bw").err


def test_info_lists_what_can_be_set(cli, tmp_path):
    lines = cli("info", "dosing").out.splitlines()
    assert {"units: time in hour", "species: gut=0, drug=0", "set by events: gut, dose"} <= set(lines)
    (path := tmp_path / "long.crn").write_text("\n".join(f"S{n} -> S{n + 1}" for n in range(29)))
    assert "and 10 more" in " ".join(cli("info", path).out.split()) and "S29=0" in cli("info", path, "--all").out
    assert cli("info", path, "--json", "-o", tmp_path / "counts.json").out == ""
    assert json.loads((tmp_path / "counts.json").read_text())["species"] == 30
