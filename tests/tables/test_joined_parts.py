"""Files that gained or lack a column, against pandas' `concat`."""

import json

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import save_file

import ogive
from ogive.readers.options import Sizes
from tests.helpers.command import run
from tests.helpers.described import assert_describes
from tests.helpers.requests import TINY, describe_with

PARTS = [
    pd.DataFrame({"id": [1, 2], "v": [1.5, 2.5]}),
    pd.DataFrame({"tag": ["x", "y"], "id": [3, 4], "v": [3.5, 4.5], "n": [5, 6]}),
    pd.DataFrame({"id": [5], "tag": ["x"]}),
    pd.DataFrame({"id": [6], "v": [0.5]}),
]
WHOLE = pd.concat(PARTS, ignore_index=True)
WRITERS = {
    "csv": lambda part, path: part.to_csv(path, index=False),
    "jsonl": lambda part, path: part.to_json(path, orient="records", lines=True),
    "parquet": lambda part, path: part.to_parquet(path),
}


@pytest.fixture(
    params=[["csv"] * 4, ["jsonl"] * 4, ["parquet"] * 4, ["jsonl", "parquet", "csv", "parquet"]],
    ids="-".join,
)
def folder(request, tmp_path):
    (tmp_path / "parts").mkdir()
    for place, (part, kind) in enumerate(zip(PARTS, request.param, strict=True)):
        WRITERS[kind](part, tmp_path / "parts" / f"{place}")
    return tmp_path / "parts"


@pytest.mark.parametrize("sizes", [Sizes(), TINY, Sizes(small_file_bytes=0)])
def test_parts_are_joined_by_name(folder, sizes):
    found = describe_with(sizes, folder, by="tag")
    assert_describes(found, WHOLE)
    assert f"lack 'tag', 'n', as {folder / '0'} does" in found.notes[0]
    assert {label: each.rows for label, each in found.groups.items()} == {"x": 2, "y": 1, None: 3}
    assert (found.groups["x"]["v"].missing, found.groups[None]["v"].max) == (1, 2.5)
    assert_describes(describe_with(sizes, folder, columns="n"), WHOLE[["n"]])


def test_other_commands_join_them_too(folder, tmp_path):
    assert sum(json.loads(run("hist", folder, "v", "--json").stdout)["counts"]) == 5
    assert run("bins", "fit", folder, "--columns", "v", "-o", tmp_path / "b.json").exit_code == 0
    run("bins", "apply", tmp_path / "b.json", folder, "-o", tmp_path / "out.parquet")
    coded = pd.read_parquet(tmp_path / "out.parquet")
    assert coded.pop("v").tolist() == [1, 2, 3, 4, 255, 0]
    pd.testing.assert_frame_equal(coded, WHOLE.drop(columns="v"), check_dtype=False)


def test_refusals(folder):
    with pytest.raises(ValueError, match="there is no column 'z'; there are 'id', 'v', 'tag', 'n'"):
        ogive.describe(folder, by="z")
    with pytest.raises(ValueError, match=r"/2: .*(no column 'v'|weights must)"):
        ogive.describe(folder, weights="v")
    (folder / "9").write_text("other\n1\n")
    with pytest.raises(ValueError, match="/9: it has no column in common with the first file"):
        ogive.describe(folder)


@pytest.mark.slow
@pytest.mark.parametrize("folder", [["jsonl", "parquet", "csv", "parquet"]], indirect=True)
def test_workers_join_them_too(folder):
    alone = run("describe", folder, "--by", "tag", "--json").stdout
    assert run("describe", folder, "--by", "tag", "--json", "--workers", "1").stdout == alone


def test_shards_are_one_table_and_are_not_counted_twice(tmp_path):
    save_file({"a": np.ones(3), "b": np.ones(1)}, tmp_path / "m-1.safetensors")
    save_file({"c": np.ones(2)}, tmp_path / "m-2.safetensors")
    found = ogive.describe(tmp_path / "m*")
    assert [(found[name].count, found[name].missing) for name in "abc"] == [(3, 0), (1, 0), (2, 0)]
    shards = {"a": "m-1.safetensors", "b": "m-1.safetensors", "c": "m-2.safetensors"}
    (tmp_path / "m.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    with pytest.raises(ValueError, match="index or its shards"):
        ogive.describe(tmp_path / "m*")
