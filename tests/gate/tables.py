"""Days of a shop's orders, with columns of many kinds."""

import numpy as np
import pandas as pd


def day(number, rows=1000, seed=0):
    rng = np.random.default_rng([number, rows, seed])
    seconds = number * 86_400 + rng.integers(0, 86_400, rows)
    is_cancelled = rng.random(rows) < rng.uniform(0, 0.2 if number % 2 else 0.02) * (seed == 0)
    return pd.DataFrame(
        {
            "id": 10**6 * (number + 1) + np.arange(rows),
            "token": [f"t{each:015x}" for each in rng.integers(0, 2**60, rows)],
            "time": np.datetime64("2024-01-01") + seconds.astype("m8[s]"),
            "price": rng.lognormal(3, 0.5, rows).round(2),
            "weight": rng.normal(50, 5, rows),
            "stars": rng.integers(1, 6, rows),
            "city": rng.choice(["Oslo", "Bergen", "Bodø"], rows, p=[0.6, 0.3, 0.1]),
            "buyer": [f"u{each}" for each in rng.zipf(1.4, rows)],
            "packed": np.where(is_cancelled, np.nan, rng.random(rows)),
            "sent": np.where(is_cancelled, np.nan, rng.random(rows)),
            "is_gift": rng.random(rows) < 0.2,
        }
    )


def in_rows(table, name, every, change):
    column = table[name]
    return table.assign(**{name: column.where(table.index % every != 0, change(column))})


def found(result):
    return [(each.column, each.check) for each in result.failures]
