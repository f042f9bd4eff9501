"""Shell completion, through the program as a shell runs it."""

import os
import shlex
import shutil
import subprocess

import pytest

from tests.helpers.command import COMMAND, commands

PATH_METAVARS = {"A", "B", "BASELINE", "BINS", "DIR", "FILE", "MODEL", "NEW", "PATH", "SAVED"}


def answer(instruction, **variables):
    environment = os.environ | {"_OGIVE_COMPLETE": instruction} | variables
    return subprocess.check_output(COMMAND, env=environment, text=True)


@pytest.mark.parametrize("shell", ["bash", "zsh", "fish"])
def test_each_shell_has_a_script(shell):
    assert f"_OGIVE_COMPLETE={shell}_complete" in answer(f"{shell}_source")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("ogive c", ["plain,compare", "plain,check", "plain,calibrate"]),
        ("ogive bins ", ["plain,fit", "plain,apply"]),
        ("ogive describe --de", ["plain,--delimiter", "plain,--decimal"]),
        ("ogive describe a.csv fl", ["file,fl"]),
        ("ogive bins fit -o b", ["file,b"]),
        ("ogive describe --by ", []),
        ("ogive describe --by a --by b --js", ["plain,--json"]),
        ("ogive describe --threads many --html ", ["file,"]),
        ("ogive --version h", ["plain,hist"]),
    ],
)
def test_what_is_offered(line, expected):
    offered = answer("bash_complete", COMP_WORDS=line, COMP_CWORD=str(line.count(" ")))
    assert offered.split() == expected


def test_every_path_and_nothing_else_completes_as_a_file():
    found = set()
    for _, command in commands():
        context = command.make_context("ogive", [], resilient_parsing=True)
        for parameter in command.params:
            metavar = parameter.make_metavar(context).strip("[].")
            kinds = [item.type for item in parameter.shell_complete(context, "")]
            kinds = [kind for kind in kinds if kind != "plain"]  # an option's choices
            assert kinds == (["file"] if metavar in PATH_METAVARS else []), parameter
            found.add(metavar)
    assert found >= PATH_METAVARS


@pytest.mark.skipif(shutil.which("bash") is None, reason="needs bash")
def test_bash_completes_a_command(tmp_path):
    program = tmp_path / "ogive"
    program.write_text(f'#!/bin/sh\nexec {shlex.join(COMMAND)} "$@"\n')
    program.chmod(0o755)
    script = """
        eval "$(_OGIVE_COMPLETE=bash_source ogive)"
        COMP_WORDS=(ogive des)
        COMP_CWORD=1
        _ogive_completion ogive
        echo "${COMPREPLY[@]}"
    """
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=environment) == b"describe\n"
