"""Seeded mutations of good files: each is read, or refused with a ValueError.

Set OGIVE_FUZZ_ROUNDS for a longer run.
"""

import json
import os
import random

import numpy as np
import pytest
from safetensors.numpy import save as safetensors_bytes

import ogive
from tests.helpers.saved_files import SAVED, signed
from tests.helpers.untidy import FORMS, NOTED

pytestmark = pytest.mark.slow

ROUNDS = int(os.environ.get("OGIVE_FUZZ_ROUNDS", 600))
PIECES = [
    *(bytes([c]) for c in b',;\t| "\r\n#.-e0159[]{}:\0\xff\x1f'),
    b"\xef\xbb\xbf",
    b"sep=",
    b"NA",
    b"9" * 25,
]


def mutated(data, rng, keeps_length=False):
    data = bytearray(data)
    for _ in range(rng.randint(1, 4)):
        at, piece = rng.randrange(len(data) + 1), rng.choice([*PIECES, rng.randbytes(1)])
        if keeps_length:
            data[at : at + 1] = piece[: min(1, len(data) - at)]
        else:
            data[at : at + rng.choice([0, 0, 1, 1, 5, 40, 999])] = piece * rng.choice([0, 1, 1, 3])
    return bytes(data)


def test_files_of_any_dialect(tmp_path):
    rng, read = random.Random(0), 0
    seeds = [*FORMS.values(), *(content for content, _ in NOTED.values()), "x\n1\n2\n", "a b\n"]
    seeds.append(safetensors_bytes({"w": np.ones(3)}))
    for _ in range(ROUNDS):
        seed = rng.choice(seeds)
        (tmp_path / "t").write_bytes(
            data := mutated(seed.encode() if isinstance(seed, str) else seed, rng)
        )
        try:
            found = ogive.describe(tmp_path / "t", threads=1, skip_bad_rows=rng.random() < 0.5)
        except ValueError as error:
            assert str(error).startswith(str(tmp_path)), data
            continue
        except BaseException as error:
            pytest.fail(f"{error!r} from {data!r}")
        read += 1
        for column in json.loads(json.dumps(found.to_dict(), allow_nan=False))["columns"]:
            assert column["count"] + column["missing"] + column.get("strays", 0) == found.rows, data
    assert read > ROUNDS / 3


def test_saved_files_with_a_right_checksum():
    rng, loaded = random.Random(1), 0
    for _ in range(5 * ROUNDS):
        data = signed(mutated(rng.choice(SAVED).read_bytes()[:-4], rng, keeps_length=True))
        try:
            found = ogive.from_bytes(data)
        except ValueError:
            continue
        loaded += 1
        assert repr(found) and ogive.from_bytes(found.to_bytes()).to_bytes() == found.to_bytes()
    assert loaded > ROUNDS / 10
