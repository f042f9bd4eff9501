"""No option of any command is dropped because it was given twice."""

import json

import pytest
from click.testing import CliRunner

from ogive.cli.commands import app
from tests.helpers.command import commands

TABLE = "a,b,c\n1,2,nix\n3,4,nada\n5,6,7\n"


def parameters(command, kind):
    return [each for each in command.params if each.param_type_name == kind]


CASES = [
    pytest.param(path, option.name, id=" ".join([*path, option.opts[0]]))
    for path, command in commands()
    for option in parameters(command, "option")
]


def test_the_walk_finds_nested_commands_and_shared_options():
    assert {"bins apply --delimiter", "describe --by", "sizes --json"} <= {c.id for c in CASES}


@pytest.mark.parametrize(("path", "name"), CASES)
def test_a_repeated_option_is_kept_or_refused(path, name, capsys, monkeypatch):
    command = dict(commands())[path]
    received = {}
    monkeypatch.setattr(command, "callback", lambda **given: received.update(given))
    (option,) = [each for each in command.params if each.name == name]
    arguments = ["x" for each in parameters(command, "argument") if each.required]
    for other in parameters(command, "option"):
        if other.required and other is not option:
            arguments += [other.opts[0], "x"]
    spellings = [*option.opts, *option.secondary_opts]
    if option.is_flag:
        arguments += [spellings[0], spellings[-1]]
    else:
        first, second, *_ = getattr(option.type, "choices", "12")
        arguments += [f"{spellings[0]}={first}", spellings[-1], second]

    with pytest.raises(SystemExit) as ended:
        app.main([*path, *arguments])

    if option.multiple:
        assert (ended.value.code, list(received[name])) == (0, ["1", "2"])
    elif option.is_flag and not option.secondary_opts:
        assert (ended.value.code, received[name]) == (0, True)
    else:
        assert (ended.value.code, received) == (2, {})
        assert f"{'/'.join(spellings)} was given 2 times" in capsys.readouterr().err


def described(arguments):
    result = CliRunner().invoke(app, ["describe", "--json", *arguments.split()], input=TABLE)
    assert result.exit_code == 0
    return json.loads(result.stdout)["columns"]


def test_lists_accumulate():
    first, last = described(
        "--columns a --columns c --quantiles 0,0.5 --quantiles 1 --missing nix --missing nada"
    )
    assert first["quantiles"] == {"0": 1, "0.5": 3, "1": 5}
    assert (last["name"], last["count"], last["missing"]) == ("c", 1, 2)


def test_a_value_that_looks_like_its_option_is_no_repeat():
    result = CliRunner().invoke(app, ["describe", "--by", "--by"], input="--by,x\na,1\nb,2\n")
    assert result.exit_code == 0 and "2 groups by --by" in result.stdout
