"""Boosted stumps on a Dask cluster, with hessian-weighted boundaries found anew in each round.

Run as `python examples/boosting_rounds.py [SCHEDULER]`; with no address, it starts two workers.
It learns whether a flight arrives more than 15 minutes late.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client

import ogive
from ogive import binning
from ogive.dask import HostedAccumulators

FEATURES = ["dep_delay", "sched_dep_time", "distance", "month"]
PARTS, ROUNDS, EPSILON = 4, 5, 0.01


def chances(rows, stumps):
    score = np.zeros(len(rows))
    for name, cut, below, above in stumps:
        score += np.where(rows[name] < cut, below, above)
    return 1 / (1 + np.exp(-score))


def add_part(rows, part, stumps, hosted):
    """The round's stamp is the number of stumps so far."""
    p = chances(rows, stumps)
    summaries = binning.make_quantile_summaries(rows[FEATURES], p * (1 - p), EPSILON / 2, threads=1)
    return hosted.add_summaries(len(stumps), summaries, part=part)


def sum_by_bucket(rows, stumps, boundaries):
    """For each feature, the gradient and the hessian in each of its buckets."""
    p, sums = chances(rows, stumps), {}
    for name, cuts in boundaries.items():
        codes = ogive.bucketize(rows[name], cuts, threads=1)
        terms = (rows["late"] - p, p * (1 - p))
        sums[name] = np.array([np.bincount(codes, each, cuts.size + 1) for each in terms])
    return sums


def best_stump(parts, boundaries):
    candidates = []
    for name, cuts in boundaries.items():
        running = sum(sums[name] for sums in parts).cumsum(axis=1)
        sides = np.array([running[:, :-1], running[:, -1:] - running[:, :-1]])
        steps = sides[:, 0] / (sides[:, 1] + 1)
        gains = (steps * sides[:, 0]).sum(axis=0)
        at = gains.argmax()
        candidates.append((gains[at], (name, cuts[at], *steps[:, at])))
    return max(candidates)[1]


def total_loss(rows, stumps):
    p = chances(rows, stumps)
    return -np.log(np.where(rows["late"], p, 1 - p)).sum()


def train(client):
    flights = pd.read_csv(Path(__file__).with_name("flights.csv")).dropna(subset="arr_delay")
    flights = flights[FEATURES].assign(late=flights["arr_delay"] > 15)
    # Unlike scattered data, the results of tasks are made again if their worker is lost.
    parts = [client.submit(flights.iloc[i::PARTS].copy) for i in range(PARTS)]
    accumulators = binning.AccumulatorSet()
    for name in FEATURES:
        accumulators.create(name, EPSILON, num_quantiles=16)
    stumps = ()
    with HostedAccumulators(accumulators, client) as hosted:
        for stamp in range(ROUNDS):
            client.gather(client.map(add_part, parts, range(PARTS), stumps=stumps, hosted=hosted))
            hosted.flush(stamp, stamp + 1, parts=PARTS)
            boundaries = {name: cuts for name, (_, cuts) in hosted.get_buckets(stamp + 1).items()}
            sums = client.map(sum_by_bucket, parts, stumps=stumps, boundaries=boundaries)
            stumps += (best_stump(client.gather(sums), boundaries),)
            loss = sum(client.gather(client.map(total_loss, parts, stumps=stumps))) / len(flights)
            (name, cut, _, _), middle = stumps[-1], np.median(boundaries["dep_delay"])
            print(
                f"round {stamp}: middle boundary of dep_delay {middle:g}, "
                f"split {name} < {cut:g}, log loss {loss:.3f}"
            )
        late = client.submit(add_part, parts[0], 0, (), hosted, pure=False).result()
        print("a late summary from round 0 was", "counted" if any(late.values()) else "dropped")


if __name__ == "__main__":
    # Without `security`, any user of this machine could run code on the workers.
    local = {"n_workers": 2, "security": True, "dashboard_address": "127.0.0.1:0"}
    with Client(sys.argv[1]) if sys.argv[1:] else Client(**local) as client:
        train(client)
