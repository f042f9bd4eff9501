"""One table gives one answer, whatever its format, its order of rows and its splits."""

import collections
import csv
import datetime
import functools
import json
import operator
import random
import statistics

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest

import ogive
from ogive.readers.options import Sizes
from tests.helpers.requests import TINY, describe_with

CODE = -999
QUANTILES = [0, 0.1, 0.5, 0.9, 1]
START = datetime.datetime(2024, 2, 28, 1, 2, 3)
# For each kind of column: its type in a description and in Arrow, and how to draw a value.
KINDS = {
    "small": ("integer", pa.int64(), lambda r: r.randint(-3, 3)),
    "large": ("integer", pa.int64(), lambda r: r.randint(-(2**49), 2**49)),
    "rate": ("float", pa.float64(), lambda r: r.choice([0.001, 1.5, 1.125, 2.0, 1e-7, -0.25])),
    "amount": ("float", pa.float64(), lambda r: round(r.lognormvariate(3, 2), 4)),
    "flag": ("boolean", pa.bool_(), lambda r: r.random() < 0.3),
    "day": ("datetime", pa.date32(), lambda r: START.date() + datetime.timedelta(r.randint(0, 4))),
    "moment": (
        "datetime",
        pa.timestamp("us"),
        lambda r: START + datetime.timedelta(seconds=r.randint(0, 9) * 4001),
    ),
    "word": ("text", pa.string(), lambda r: r.choice(["Köln", "a, b", 'the "x"', "7 up", "x\ny"])),
}


def random_rows(rng):
    kinds = rng.sample(sorted(KINDS), rng.randint(2, 5))

    def value(kind, is_first):
        if is_first:  # so that each column has a value, and each column of floats a fraction
            return 0.5 if KINDS[kind][0] == "float" else KINDS[kind][2](rng)
        if rng.random() < 0.1:
            return None
        if rng.random() < 0.1 and KINDS[kind][0] in ("integer", "float"):
            return CODE if KINDS[kind][0] == "integer" else float(CODE)
        return KINDS[kind][2](rng)

    return [
        {"row": f"r{index}"} | {kind: value(kind, index == 0) for kind in kinds}
        for index in range(rng.randint(1, 40))
    ]


def spelled(value, rng):
    if isinstance(value, float):
        return rng.choice(
            [repr(value), f"{value:.17e}", f"{value!r}{'' if 'e' in repr(value) else 0}"]
        )
    if isinstance(value, bool):
        return rng.choice([str, lambda flag: str(flag).upper()])(value)
    return "" if value is None else str(value)


def write_csv(path, rows, rng):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(rows[0])
        writer.writerows([spelled(value, rng) for value in row.values()] for row in rows)


def write_json(path, rows, rng):
    lines = [json.dumps(row, default=lambda time: time.isoformat()) for row in rows]
    path.write_text(rng.choice(["\n".join(lines), f"[{','.join(lines)}]"]))


def write_xlsx(path, rows, rng):
    book = openpyxl.Workbook()
    for values in [rows[0], *(row.values() for row in rows)]:
        book.active.append(list(values))
    book.save(path)


def arrow_table(rows):
    types = {name: KINDS[name][1] if name in KINDS else pa.string() for name in rows[0]}
    return pa.Table.from_pylist(rows, pa.schema(types))


def write_parquet(path, rows, rng):
    pq.write_table(arrow_table(rows), path, row_group_size=rng.randint(1, 20))


def write_arrow(path, rows, rng):
    pa.feather.write_feather(arrow_table(rows), path, chunksize=rng.randint(1, 20))


WRITERS = [write_csv, write_json, write_xlsx, write_parquet, write_arrow]


def label_of(value):
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, bool):
        return str(value).lower()
    return None if value is None else str(value).removesuffix(".0")


def check_column(column, values, kind):
    present = [value for value in values if value is not None]
    counts = (len(present), len(values) - len(present), 0)
    assert (column.type, column.count, column.missing, column.strays) == (kind, *counts)
    assert (column.distinct, column.distinct_exact) == (len(set(present)), True)
    if kind in ("integer", "float"):
        assert column.zeros == present.count(0)
    if kind != "datetime":
        assert dict(column.frequent(99)) == collections.Counter(present)
    if kind != "text" and present:
        numbers = np.sort(np.array(present, "M8[us]" if kind == "datetime" else None))
        ranks = [max(int(np.ceil(q * len(present))) - 1, 0) for q in QUANTILES]
        assert (column.quantile(QUANTILES) == numbers[ranks]).all()
        counts, edges = column.histogram.to_numpy()
        if kind != "datetime":
            assert counts.tolist() == np.histogram(numbers.astype(float), edges)[0].tolist()
            assert column.mean == pytest.approx(statistics.fmean(present), abs=1e-9, rel=1e-9)


def check_table(description, rows, names):
    assert (description.rows, sorted(description)) == (len(rows), sorted(names))
    for name in names:
        kind = KINDS[name][0] if name in KINDS else "text"
        check_column(description[name], [row[name] for row in rows], kind)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(60))
def test_every_format_order_and_split_gives_the_figures_of_the_rows(seed, tmp_path):
    rng = random.Random(seed)
    rows = random_rows(rng)
    by = rng.choice([None, *list(rows[0])[1:]])
    missing = rng.choice([(), CODE, "-999.0"])
    expected = [
        {name: None if missing and value == CODE else value for name, value in row.items()}
        for row in rows
    ]
    for attempt, writers in enumerate([*([writer] for writer in WRITERS), WRITERS]):
        shuffled = rng.sample(rows, len(rows))
        cuts = sorted(
            {0, len(rows), *(rng.randint(0, len(rows)) for _ in range(rng.randint(0, 3)))}
        )
        paths = [tmp_path / f"{attempt}-{start}" for start in cuts[:-1]]
        for path, start, stop in zip(paths, cuts, cuts[1:], strict=False):
            names = rng.sample(list(rows[0]), len(rows[0]))
            part = [{name: row[name] for name in names} for row in shuffled[start:stop]]
            rng.choice(writers)(path, part, rng)
        describe = functools.partial(
            describe_with, rng.choice([TINY, Sizes()]), by=by, missing=missing, header=True
        )
        saved = [ogive.from_bytes(describe(path).to_bytes(keep_values=True)) for path in paths]
        for found in (describe(paths), functools.reduce(operator.add, saved)):
            check_table(found, expected, list(rows[0]))
            groups = collections.defaultdict(list)
            for row in expected if by else ():
                groups[label_of(row[by])].append(row)
            assert found.groups.keys() == groups.keys()
            for label, own in groups.items():
                check_table(found.groups[label], own, [name for name in rows[0] if name != by])
