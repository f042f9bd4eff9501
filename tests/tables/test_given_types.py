"""`types=` and `--type`, in every kind of source."""

import json

import numpy as np
import pandas as pd
import pytest

import ogive
from tests.helpers.command import assert_one_line, run

FRAME = pd.DataFrame(
    {
        "zip": ["00501", "94110", "00501"],
        "id": [7, 8, 7],
        "whole": [1.0, 2.0, None],
        "day": [20240131, 20240201, 20240202],
        "unix": [1706659200, 1706659201, 1706659202],
        "price": [1.5, 2.5, 3.5],
        "word": ["a", "b", "c"],
    }
)
WRITERS = {
    "csv": lambda path: FRAME.to_csv(path, index=False),
    "jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "parquet": FRAME.to_parquet,
    "xlsx": lambda path: FRAME.to_excel(path, index=False),
}


@pytest.fixture(params=[*WRITERS, "frame"])
def source(request, tmp_path):
    if request.param == "frame":
        return FRAME
    path = tmp_path / f"t.{request.param}"
    WRITERS[request.param](path)
    return path


def test_each_type(source):
    types = {
        "zip": "integer",
        "id": "text",
        "whole": "integer",
        "day": "datetime",
        "unix": "datetime",
    }
    found = ogive.describe(source, types=types, by="zip")
    for each in (found, ogive.from_bytes(found.to_bytes(keep_values=True)), found + found):
        assert {name: each[name].type for name in types} == types
        assert (each["zip"].min, each["whole"].max, each["id"].frequent(1)[0][0]) == (501, 2, "7")
        assert each["day"].min == each["unix"].min == np.datetime64("2024-01-31")
        assert each.groups["94110"]["id"].frequent(1)[0][0] == "8"
    as_float = ogive.describe(source, types={"id": "float"})["id"]
    assert (as_float.type, as_float.max.dtype) == ("float", np.float64)


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ({"price": "integer"}, "'price' cannot be read as integer, since it has fractions"),
        ({"word": "float"}, "'word' cannot be read as float, since it has the value 'a'"),
        ({"id": "datetime"}, "'id' cannot be read as datetime"),
        ({"absent": "text"}, "there is no column 'absent'"),
        ({"id": "str"}, "must be text, integer, float or datetime"),
    ],
)
def test_a_type_that_does_not_fit(source, types, message):
    with pytest.raises(ValueError, match=message):
        ogive.describe(source, types=types)


def test_the_command(tmp_path):
    (tmp_path / "t").write_text("a=b,n\n1,x\n2,y\nn.d.,3\n")
    shown = run("describe", tmp_path / "t", "--type", "a=b=text", "--type", "n=float", "--json")
    first, second = json.loads(shown.stdout)["columns"]
    assert (first["type"], second["type"], second["strays"]) == ("text", "float", 2)
    twice = run("describe", tmp_path / "t", "--type", "n=text", "--type", "n=float")
    assert_one_line(twice, "two types")


def test_results_with_different_types_do_not_merge():
    with pytest.raises(ValueError, match="'id' is given as float, not text"):
        ogive.describe(FRAME, types={"id": "text"}) + ogive.describe(FRAME, types={"id": "float"})
