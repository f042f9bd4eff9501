"""One table, in the forms in which people save it."""

import csv
import datetime
import decimal
import gzip
import io
import json

import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

NAMES = ["city", "price", "units", "day"]
DAYS = [datetime.date(2024, *each) for each in [(1, 2), (3, 4), (12, 25), (7, 7), (2, 29)]]
ROWS = [
    ["Zürich", 1234.5, 1_200_000, DAYS[0]],
    ["Nice", -0.25, -3, DAYS[1]],
    ["Nice", None, 1500, DAYS[2]],
    ["Oslo", 17.0, None, DAYS[3]],
    ["Köln", 1e6 + 0.75, 0, DAYS[4]],
]
FRAME = pd.DataFrame(ROWS, columns=NAMES).astype({"units": "Int64"})
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]


def text(delimiter=",", number=str, date=str, missing="", end="\n", pad="", **settings):
    def cell(value):
        write = (
            date if isinstance(value, datetime.date) else str if isinstance(value, str) else number
        )
        return pad + (missing if value is None else write(value)) + pad

    out = io.StringIO()
    csv.writer(out, delimiter=delimiter, lineterminator=end, **settings).writerows(
        [map(cell, row) for row in [NAMES, *ROWS]]
    )
    return out.getvalue()


def grouped(separator, mark):
    return lambda value: f"{value:,}".translate({44: separator, 46: mark})


def dated(pattern):
    return text(date=lambda day: day.strftime(pattern))


def saved(write):
    buffer = io.BytesIO()
    write(buffer)
    return buffer.getvalue()


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return saved(book.save)


CLEAN = text()
LINES = "".join(json.dumps(record, default=str) + "\n" for record in RECORDS)
FORMS = {
    **{f"delimiter {mark!r}": text(mark) for mark in ";\t|"},
    "spaces": text(" ", missing="NA"),
    "aligned": FRAME.to_string(index=False),
    "aligned with quotes": text(" ", missing="NA", quoting=csv.QUOTE_ALL).replace(" ", "   "),
    "decimal commas": text(";", grouped("", ",")),
    "quoted decimal commas": text(",", grouped("", ",")),
    "thousands commas": text(",", grouped(",", ".")),
    "thousands points": text(";", grouped(".", ",")),
    "thousands spaces": text("\t", grouped("\u202f", ",")),
    "thousands apostrophes": text(";", grouped("'", ".")),
    "dollars": text(number=lambda x: f"{'-' * (x < 0)}${abs(x):,}"),
    "euros": text(";", lambda x: grouped(".", ",")(x) + "\u00a0€"),
    "brackets": text(number=lambda x: f"({-x})" if x < 0 else str(x)),
    "Unicode minus": text(number=lambda x: str(x).replace("-", "\u2212")),
    "plus": text(number=lambda x: f"{x:+}".replace("+1200000", "+1,200,000")),
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32")},
    "decomposed accents": CLEAN.replace("ü", "u\u0308"),
    **{f"ending {end!r}": text(end=end) for end in ("\r\n", "\r")},
    "mixed endings": CLEAN.replace("\n", "\r", 2),
    "no last ending": CLEAN.rstrip(),
    "sep line": "sep=;\r\n" + text(";"),
    "empty rows": "\n\n" + CLEAN.replace("\n", "\n\n  \n"),
    "trailing separators": text(end=",,\n"),
    "trailing separators in the body": text(end=",\n").replace("day,", "day"),
    "trailing separator in one row": CLEAN.replace("-25\n", "-25,\n"),
    "leading separators": "".join(f",{line}" for line in CLEAN.splitlines(True)),
    "padded": text(pad=" "),
    "padded quotes": text(number=grouped(",", "."), quoting=csv.QUOTE_ALL).replace('","', '", "'),
    **{
        f"missing {word}": text(missing=word)
        for word in ("na", "N/a", "NULL", "nAn", "#n/a", " NA ")
    },
    **{
        f"dates {pattern}": dated(pattern)
        for pattern in (
            "%d/%m/%Y",
            "%m/%d/%Y",
            "%d.%m.%Y",
            "%Y/%m/%d",
            "%d %b %Y",
            "%A, %B %d, %Y",
            "%d-%b-%Y",
        )
    },
    "gzip": gzip.compress(text(";").encode("utf-16")),
    "zstd": pa.compress(CLEAN.encode(), "zstd", asbytes=True),
    "JSON Lines": LINES,
    "JSON Lines without nulls": LINES.replace('"price": null, ', "").encode("utf-16"),
    "compressed JSON Lines": gzip.compress(LINES.encode()),
    "JSON array": json.dumps(RECORDS, default=str, indent=1),
    "JSON in an envelope": json.dumps({"data": RECORDS}, default=str),
    "JSON columns": FRAME.astype({"day": str}).to_json(),
    "xlsx": workbook(sales=[NAMES, *ROWS]),
    "offset xlsx": workbook(sales=[[], *([None, *row] for row in [NAMES, *ROWS])]),
    "Parquet decimals and dictionaries": saved(
        lambda buffer: pq.write_table(
            pa.table(
                {
                    "city": pa.array(FRAME.city).dictionary_encode(),
                    "price": [r[1] if r[1] is None else decimal.Decimal(str(r[1])) for r in ROWS],
                    "units": pa.array(FRAME.units).cast(pa.decimal128(20, 0)),
                    "day": DAYS,
                }
            ),
            buffer,
        )
    ),
}
# These give the same figures, and a note.
NOTED = {
    "percent": (text(number=lambda x: f"{x}%"), "is in percent"),
    "Windows-1252": (CLEAN.encode("cp1252"), "--encoding"),
    "envelope": (json.dumps({"page": 1, "data": RECORDS}, default=str), "under 'data'"),
    "bare separators": (CLEAN.replace("\n", "\n,,,\n"), "nothing but separators"),
    "title": ("Sales report\n\n" + CLEAN, "Line 1 was skipped"),
    "padded titles": ("Sales,,,\nExported:,2024-05-01,,\n,,,\n" + CLEAN, "2 lines, from"),
    "comments": ("# exported, by hand\n#\n" + CLEAN + "# the end\n", "as comments do"),
    "title with commas": ("Sales, by city, in francs\n" + text(";"), "--header"),
    "short years": (dated("%d/%m/%y"), "two digits"),
    "sheets": (workbook(a=[["Sales"], [], NAMES, *ROWS], b=[["x"]]), "--sheet can name 'b'"),
}
