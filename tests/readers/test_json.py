"""The scanner of JSON against Python's `json`, and each layout at any size."""

import json
import random
import tempfile

import pandas as pd
import pytest

import ogive
from ogive.readers.options import Sizes
from tests.helpers.requests import describe_with
from tests.helpers.rows import batches_of
from tests.helpers.same_description import check_same_description

LETTERS = ['"', "\\", "/", "\n", "é", "😀", "a", "}", "]", ",", "{", "a longer run", "\x01"]


def random_value(rng, depth):
    kind = rng.randrange(8 if depth < 3 else 6)
    if kind == 6:
        return [random_value(rng, depth + 1) for _ in range(rng.randint(0, 3))]
    if kind == 7:
        return random_record(rng, depth + 1)
    text = "".join(rng.choices(LETTERS, k=rng.randint(1, 6)))
    number = rng.lognormvariate(0, 20) * rng.choice([1, -1])
    return [None, rng.random() < 0.5, rng.randint(-(2**63), 2**63 - 1), number, text, 0][kind]


def random_record(rng, depth=0):
    keys = rng.sample(["a", "b", "ab", 'é"', "a long key"], rng.randint(0, 4))
    return {key: random_value(rng, depth) for key in keys}


def flattened(record, prefix=""):
    for key, value in record.items():
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        elif isinstance(value, list):
            yield prefix + key, json.dumps(value, ensure_ascii=False)
        elif value is not None:
            yield prefix + key, value


def records_in(path, sizes):
    records = []
    for batch in batches_of(path, sizes):
        for row in range(batch.rows):
            pairs = ((name, column.values[row]) for name, column in batch.untyped.items())
            records.append({name: value for name, value in pairs if value is not None})
    return records


def typed(records):
    return [{name: (type(value), value) for name, value in each.items()} for each in records]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_values_are_those_of_the_json_module_at_any_boundary(seed, isa, tmp_path):
    rng = random.Random(seed)
    for attempt in range(80):
        records = [random_record(rng) for _ in range(rng.randint(2, 12))]
        style = {"indent": rng.choice([None, None, 1]), "ensure_ascii": rng.random() < 0.5}
        lines = [json.dumps(record, **style) for record in records]
        text = rng.choice(
            [json.dumps(records, **style), "\n".join(lines), "\r\n".join(lines) + "\n"]
        )
        (tmp_path / "t").write_bytes((" " * (attempt % 9) + text).encode())
        found = records_in(tmp_path / "t", Sizes(block_bytes=1 + 3 * attempt))
        assert typed(found) == typed(dict(flattened(record)) for record in records), text


@pytest.mark.slow
def test_damage_is_refused_exactly_where_the_json_module_refuses_it(tmp_path):
    rng = random.Random(0)
    refused = 0
    for _ in range(600):
        text = json.dumps([{"z": 1}, *(random_record(rng) for _ in range(3))])
        at = rng.randrange(10, len(text))
        text = (
            text[:at]
            + rng.choice(["", ",", '"', "}", "]", "0", "-", "\\", "e"])
            + text[at + rng.randint(0, 1) :]
        )
        (tmp_path / "t").write_text(text)
        sizes = Sizes(block_bytes=rng.randint(1, 300))
        try:
            expected = json.loads(text)
        except ValueError:
            refused += 1
            with pytest.raises(ValueError, match=r"JSON.* line 1"):
                describe_with(sizes, tmp_path / "t")
        else:
            assert describe_with(sizes, tmp_path / "t").rows == len(expected), text
    assert 100 < refused < 550


FRAME = pd.DataFrame({"x": [n / 4 for n in range(3000)], "word": ["a", None, "}, {"] * 1000})
RECORDS = FRAME.to_json(orient="records")
LAYOUTS = {
    **{orient: FRAME.to_json(orient=orient) for orient in ("columns", "index", "split", "records")},
    "lines": FRAME.to_json(orient="records", lines=True),
    "indented columns": FRAME.to_json(indent=2),
    "lists": json.dumps(FRAME.to_dict("list")),
    "envelope": f'{{"data": {RECORDS}}}',
    "envelope with more": f'{{"n": 1, "meta": {{"a": [1]}}, "data": {RECORDS}, "next": "x"}}',
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_streams_to_the_same_table(layout, tmp_path):
    (tmp_path / "t").write_text(LAYOUTS[layout])
    small = ogive.describe(tmp_path / "t", by="word").to_dict()
    sizes = Sizes(json_object_bytes=100, block_bytes=5000)
    check_same_description(describe_with(sizes, tmp_path / "t", by="word").to_dict(), small)
    assert len(small["notes"]) == (1 if layout == "envelope with more" else 0)
    check_same_description(small | {"notes": []}, ogive.describe(FRAME, by="word").to_dict())


@pytest.mark.slow
@pytest.mark.parametrize("layout", ["envelope", "columns"])
def test_one_object_may_be_larger_than_any_record(layout, tmp_path):
    text = json.dumps("x" * 20_000)
    rows = range(3500)
    with open(tmp_path / "t", "w") as file:
        if layout == "envelope":
            file.write('{"data": [' + ",".join(f'{{"n": {n}, "t": {text}}}' for n in rows) + "]}")
        else:
            file.write('{"t": {' + ",".join(f'"{n}": {text}' for n in rows) + '}, "n": ')
            file.write(json.dumps({n: n for n in rows}) + "}")
    found = ogive.describe(tmp_path / "t")
    assert (found.rows, found["n"].max, found["t"].count) == (3500, 3499, 3500)


def test_records_need_no_temporary_file_and_a_key_may_come_last(tmp_path, monkeypatch):
    (tmp_path / "t").write_text('{"k": "a", "x": 1}\n' * 500 + '{"k": "b", "late": 2, "late": 3}\n')
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    found = describe_with(Sizes(block_bytes=200), tmp_path / "t", by="k")
    assert (list(found), found["late"].missing, found["late"].max) == (["k", "x", "late"], 500, 3)
    assert (found.groups["a"]["late"].missing, found.groups["b"]["x"].missing) == (500, 1)
    with pytest.raises(ValueError, match="t: there is no column 'y'; there are 'k', 'x', 'late'"):
        ogive.describe(tmp_path / "t", columns=["x", "y"])


@pytest.mark.parametrize("order", [1, -1])
def test_files_whose_keys_differ_are_joined_by_name(order, tmp_path):
    (tmp_path / "a").write_text('{"x": 1, "y": 2}\n{"x": 3}\n')
    (tmp_path / "b").write_text("x\n1\n")
    found = ogive.describe([tmp_path / "a", tmp_path / "b"][::order])
    assert (found["x"].count, found["y"].count, found["y"].missing) == (3, 1, 2)
    assert found.notes == [
        f"Files that lack 'y', as {tmp_path / 'b'} does, have missing values there."
    ]


def test_a_blank_key_is_one_column_wherever_it_comes(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_text('{"":1}\n' + '{"p":2}\n' * 50 + '{"q":5,"":100}\n')
    sizes = Sizes(block_bytes=64)
    assert list(describe_with(sizes, path)) == ["column_1", "p", "q"]
    assert describe_with(sizes, path, columns=["column_1"])["column_1"].max == 100


def test_estimated_counts_are_whole_numbers_and_still_bounds(tmp_path):
    rng = random.Random(0)
    values = [rng.choice([rng.random(), 0.5, f"w{n}", f"v{n}"]) for n in range(60_000)]
    (tmp_path / "t.jsonl").write_text("".join(json.dumps({"x": x}) + "\n" for x in values))
    found = ogive.describe(tmp_path / "t.jsonl")["x"]
    ((value, count),) = found.frequent(1)
    assert value == "0.5" and isinstance(count, int) and found.frequent_error % 1 == 0
    assert count <= values.count(0.5) <= count + found.frequent_error


@pytest.mark.parametrize("block_bytes", [8, 10_000])
def test_a_dotted_key_and_a_nested_one_are_one_column_unless_a_record_has_both(
    block_bytes, tmp_path
):
    (tmp_path / "t").write_text('{"a.b": 1}\n{"a": {"b": 2}}\n{"a": {"b": 3}, "a.b": 9}\n')
    found = describe_with(Sizes(block_bytes=block_bytes), tmp_path / "t")
    assert {name: (found[name].count, found[name].max) for name in found} == {
        "a.b": (3, 3),
        "a.b_2": (1, 9),
    }


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[{"x": 1},\n{"x": 2},]', "a comma too many"),
        ('{"x": 1}\n{"x": 2,}', "a comma too many"),
        ('{"x": 1}\n// more\n{"x": 2}', "a comment"),
        ("{\"x\": 1}\n{'x': 2}", "a single quote"),
        ('{"x": 1}\n{"x": None}', "'None}'"),
    ],
)
def test_an_error_names_its_line_and_its_cause(text, cause, tmp_path):
    (tmp_path / "t").write_text(text)
    with pytest.raises(ValueError, match=f"not valid on line 2: it has {cause}"):
        ogive.describe(tmp_path / "t")
