"""Seeded tables in many formats, and the calls whose results a release recorded."""

import csv
import gzip
import json
import shutil
from functools import cache
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

import ogive

from .command import run

FLIGHTS = Path(__file__).parents[2] / "examples" / "flights.csv"
EPSILON = 0.01  # for the large table, so that its quantiles are estimates


def orders(seed, rows=60):
    """RandomState is used because NumPy never changes its stream."""
    random = np.random.RandomState(seed)
    frame = pd.DataFrame(
        {
            "units": random.randint(-5, 40, rows),
            "price": random.randint(1, 400_000, rows) / 100,
            "city": random.choice(["Oslo", "Köln", "St. John's", "Paris, TX"], rows),
            "paid": random.randint(0, 3, rows) > 0,
            "day": np.datetime64("2024-01-01", "s") + random.randint(0, 365, rows) * 86_400,
            "weight": random.randint(0, 9, rows) / 4,
        }
    )
    frame.loc[3::11, "price"] = np.nan
    frame.loc[5::17, "city"] = None
    return frame


@cache
def large(seed=0):
    rows = 40_000
    random = np.random.RandomState(seed)
    words = random.randint(0, 10**5, rows)
    words[::2] = random.randint(0, 4, rows // 2) * random.randint(0, 4, rows // 2)
    return pd.DataFrame(
        {
            "skewed": random.randint(1, 3000, rows) * random.randint(1, 3000, rows) / 64,
            "serial": random.randint(-(10**9), 10**9, rows).astype(np.int64),
            "word": [f"w{number}" for number in words],
            "side": random.choice(["left", "right"], rows),
            "weight": random.randint(1, 9, rows) / 4,
        }
    )


def write_delimited():
    def write(name, seed, **dialect):
        orders(seed).to_csv(name, index=False, **{"lineterminator": "\n"} | dialect)

    write("plain.csv", 1)
    write("other.csv", 2)
    write("german.csv", 3, sep=";", decimal=",", date_format="%d.%m.%Y", encoding="cp1252")
    write("utf16.tsv", 4, sep="\t", encoding="utf-16", lineterminator="\r\n")
    write("quoted.csv", 5, sep="|", quoting=csv.QUOTE_ALL, encoding="utf-8-sig")
    write("headless.csv", 6, header=False, columns=["units", "price"])
    write("markers.csv", 7, na_rep="?", date_format="%m/%d/%Y")
    plain = Path("plain.csv").read_bytes()
    Path("plain.csv.gz").write_bytes(gzip.compress(plain))
    untidy = b"many,1.5,Oslo,True,2024-02-30,1\n1,2\n" + b'7,inf,"two\nlines",False,2024-03-01,1\n'
    Path("untidy.csv").write_bytes(b"Orders of 2024\n\n" + plain + untidy)
    amounts = ["$1,234.50", "$7.00", "($12.25)", "n/a", "$1,000,000.00"]
    formatted = pd.DataFrame({"amount": amounts, "rate": ["5%", "12.5%", "0%", "", "100%"]})
    formatted.to_csv("formatted.csv", index=False)
    np.savetxt("spaces.txt", orders(8)[["units", "weight"]], "%8.2f", header="units weight")
    large().to_csv("large.csv", index=False)
    shutil.copy(FLIGHTS, "flights.csv")


def write_records():
    records = json.loads(orders(9).to_json(orient="records", date_format="iso", date_unit="s"))
    Path("records.json").write_text(json.dumps(records))
    nested = [
        {"id": index, "order": {"units": record["units"], "city": record["city"]}, "tags": ["a"]}
        for index, record in enumerate(records)
    ]
    nested[-1]["late"] = 2.5
    Path("nested.jsonl").write_text("".join(json.dumps(record) + "\n" for record in nested))
    workbook = openpyxl.Workbook()
    for sheet, seed in ((workbook.active, 10), (workbook.create_sheet("second"), 11)):
        frame = orders(seed)
        sheet.append(list(frame))
        for row in frame.itertuples(index=False):
            sheet.append([None if pd.isna(cell) else cell for cell in row])
    workbook.save("book.xlsx")


def arrow_table(seed):
    table = pa.Table.from_pandas(orders(seed), preserve_index=False)
    units = table["units"].to_numpy()
    table = table.append_column("wait", pa.array(units.astype("m8[ms]")))
    table = table.append_column("huge", pa.array(units + 2**62))
    return table.append_column("kind", table["city"].dictionary_encode())


def write_binary():
    pq.write_table(arrow_table(12), "orders.parquet", row_group_size=25)
    pq.write_table(pa.Table.from_pandas(large()), "large.parquet", row_group_size=15_000)
    pq.write_table(pa.Table.from_pandas(large(1)), "large_other.parquet")
    nested = {"point": [{"x": 1, "y": 0.5}, None, {"x": 4, "y": None}], "scores": [[1, 2], [], [7]]}
    pq.write_table(pa.table(nested), "nested.parquet")
    table = arrow_table(13)
    with pa.ipc.new_file("orders.arrow", table.schema) as writer:
        writer.write_table(table, max_chunksize=25)
    frame = orders(14)
    np.save("matrix.npy", frame[["units", "price"]].to_numpy(np.float32))
    np.savez("arrays.npz", **{name: frame[name].to_numpy() for name in ("units", "paid", "day")})
    for year in (2023, 2024):
        Path(f"folder/year={year}").mkdir(parents=True)
        orders(year).to_parquet(f"folder/year={year}/part.parquet")


def write_files():
    """Into the working folder, so that results name no other."""
    write_delimited()
    write_records()
    write_binary()


def described(source, **options):
    return lambda: ogive.describe(source() if callable(source) else source, **options).to_dict()


def printed(command):
    return lambda: json.loads(run(*command.split(), "--json"))


def fitted(options):
    def fit():
        Path("bins.json").unlink(missing_ok=True)
        run("bins", "fit", *options.split(), "-o", "bins.json")
        return json.loads(Path("bins.json").read_text())

    return fit


EXACT = {
    "csv": described("plain.csv"),
    "csv_by": described("plain.csv", by="city", columns=["units", "paid"]),
    "csv_weights": described("plain.csv", weights="weight"),
    "csv_two_files": described(["plain.csv.gz", "other.csv"]),
    "csv_german": described("german.csv"),
    "csv_utf16": described("utf16.tsv"),
    "csv_quoted": described("quoted.csv"),
    "csv_headless": described("headless.csv"),
    "csv_markers": described("markers.csv", missing=["?"], date_format="mdy"),
    "csv_untidy": described("untidy.csv", skip_bad_rows=True),
    "csv_formatted": described("formatted.csv"),
    "csv_spaces": described("spaces.txt"),
    "json": described("records.json"),
    "jsonl_nested": described("nested.jsonl"),
    "xlsx": described("book.xlsx"),
    "xlsx_sheet_by": described("book.xlsx", sheet="second", by="city", columns=["price"]),
    "parquet": described("orders.parquet"),
    "parquet_by_weights": described(
        "orders.parquet", by="paid", weights="weight", columns=["price", "city"]
    ),
    "parquet_nested": described("nested.parquet"),
    "parquet_folder": described("folder", by="year", columns=["units", "city"]),
    "arrow": described("orders.arrow"),
    "npy": described("matrix.npy"),
    "npz": described("arrays.npz"),
    "memory_pandas": described(lambda: orders(15)),
    "memory_polars": described(lambda: pl.from_pandas(orders(16)), by="city", columns=["day"]),
    "memory_arrow": described(lambda: arrow_table(17), weights=np.arange(60) % 3),
    "memory_mapping": described({"delay": [4, None, 9], "carrier": ["UA", "AA", None]}),
    "command_flights": printed("describe flights.csv"),
    "command_flights_by": printed(
        "describe flights.csv --by origin --columns arr_delay,carrier --quantiles 0.1,0.999"
    ),
    "command_markers": printed("describe markers.csv --missing ? --weights weight"),
    "compare_csv": printed("compare plain.csv other.csv"),
    "compare_formats": printed(
        "compare plain.csv orders.parquet --columns units,city --weights weight"
    ),
    "hist_integers": printed("hist flights.csv dep_delay"),
    "hist_range": printed("hist plain.csv price --bins 5 --range 500,3000 --weights weight"),
    "hist_text": printed("hist flights.csv carrier"),
    "hist_dates": printed("hist orders.parquet day"),
    "bins_flights": fitted("flights.csv --columns month,dep_delay --max-bins 20"),
    "bins_parquet": fitted("orders.parquet --max-bins 4"),
    "bins_weights": fitted("german.csv --max-bins 5 --weights weight"),
}

# Descriptions of `large()`, each with the name of its column of weights.
ESTIMATED = {
    "large_csv": (described("large.csv", epsilon=EPSILON), None),
    "large_parquet_weights": (
        described("large.parquet", epsilon=EPSILON, weights="weight"),
        "weight",
    ),
    "large_memory_by": (described(large, epsilon=EPSILON, by="side", columns=["skewed"]), None),
}
hist_log = printed("hist large.parquet skewed --log --bins 12")
compare_large = printed(
    f"compare large.parquet large_other.parquet --columns skewed,serial --epsilon {EPSILON}"
)
