import asyncio
import contextlib
import functools
import inspect
import json
import os
import sys
import threading
import tracemalloc
from collections import Counter

import numpy as np
import pytest

from ogive.metrics import Regions
from ogive.metrics.traces import regions as module


class Clock:
    now = 0

    def wait(self, nanoseconds):
        self.now += nanoseconds


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(module, "perf_counter_ns", lambda: clock.now)
    return clock


def timed(clock, durations):
    regions = Regions()
    for duration in durations:
        with regions.region("work"):
            clock.wait(duration)
    return regions.table()["work"]


def next_line():
    return f"{__file__}:{sys._getframe(1).f_lineno + 1}"


def test_five_buckets_a_decade_with_exact_edges(clock):
    row = timed(clock, [999, 1000, 1584, 1585])
    assert (row.edges, row.histogram) == ((631, 1000, 1585, 2512), (1, 2, 1))
    edges = timed(clock, [0, 2**62]).edges
    assert edges[:7] == (0, 2, 3, 4, 7, 10, 16)
    assert all((edge - 1) ** 5 < 10**k <= edge**5 for k, edge in enumerate(edges) if k)
    durations = [edge - step for edge in edges[1:-1] for step in (0, 1)]
    row = timed(clock, durations)
    assert dict(enumerate(row.histogram)) == Counter(len(str(d**5)) - 1 for d in durations)
    assert row.total == sum(durations)


@pytest.mark.parametrize("size", [1, 900, 50_000])
def test_the_figures_are_exact_or_within_their_bound(clock, size):
    durations = np.random.default_rng(size).lognormal(12, 2, size).astype(int)
    row = timed(clock, durations.tolist())
    assert (row.count, sum(row.histogram), row.incomplete) == (size, size, 0)
    assert (row.total, row.max) == (durations.sum(), durations.max())
    assert row.rank_error <= (0.001 if size > 1000 else 0)
    for q, found in ((0.5, row.p50), (0.99, row.p99)):
        assert (durations < found).mean() - row.rank_error <= q
        assert (durations <= found).mean() + row.rank_error >= q


def test_groups_are_by_name_and_place(clock):
    regions = Regions()
    for _ in range(2):
        outer = next_line()
        with regions.region("load"):
            inner = next_line()
            with regions.region("load"), regions.region("all"):
                clock.wait(5)
            clock.wait(2)
    with contextlib.ExitStack() as stack:
        stacked = next_line()
        stack.enter_context(regions.region("stacked"))
    table = regions.table()
    assert [(row.name, row.location, row.count, row.max) for row in table] == [
        ("all", inner, 2, 5),
        ("load", outer, 2, 7),
        ("load", inner, 2, 5),
        ("stacked", stacked, 1, 0),
    ]
    assert "all" in table and "none" not in table and table[-1].name == "stacked"
    with pytest.raises(KeyError, match="'load' has 2 rows"):
        table["load"]


def test_regions_that_cross_the_periods_ends_are_counted_but_not_timed(clock):
    regions = Regions(start=False)
    with regions.region("before"):
        clock.wait(1)
    with regions.region("throughout"):
        with regions.region("ends"):
            regions.start()
        for last in (False, True):
            with regions.region("begins"):
                clock.wait(10**6 if last else 10)
                if last:
                    assert regions.table()["begins"].incomplete == 1
                    regions.stop()
    with regions.region("after"):
        clock.wait(1)
    begins, ends = regions.table()
    assert (begins.count, begins.incomplete, begins.histogram, begins.max) == (2, 1, (1,), 10)
    assert (ends.name, ends.location, ends.count, ends.histogram, ends.p50) == (
        "ends",
        "",
        1,
        (),
        None,
    )
    assert json.dumps(regions.table().to_dict(), allow_nan=False)
    with regions, regions.region("two periods"):
        regions.start()
    assert [(row.name, row.incomplete) for row in regions.table()] == [("two periods", 1)]


def test_functions_methods_and_generators(clock):
    regions = Regions()

    class Job:
        @regions.region("countdown")
        def countdown(self, steps):
            """Recurses, and then fails."""
            clock.wait(1)
            return self.countdown(steps - 1) if steps else 1 / 0

        @regions.region("echo")
        @staticmethod
        def echo():
            clock.wait(1)
            return (yield "ready")

    with pytest.raises(ZeroDivisionError):
        Job().countdown(2)
    echo = Job().echo()
    clock.wait(100)
    assert next(echo) == "ready" and regions.table()["echo"].incomplete == 1
    clock.wait(10)
    with pytest.raises(StopIteration, match="back"):
        echo.send("back")
    place = f"{__file__}:{inspect.getsourcelines(Job.countdown)[1]}"
    countdown, echoed = regions.table()
    assert (countdown.count, countdown.total, countdown.location) == (3, 6, place)
    assert (echoed.count, echoed.max) == (1, 11)
    assert inspect.isgeneratorfunction(Job.echo) and Job.countdown.__doc__.startswith("Recurses")


def test_interleaved_and_cancelled_tasks(clock):
    regions = Regions()

    @regions.region("task")
    async def task(release):
        with regions.region("block"):
            return await release.wait()

    async def main():
        releases = [asyncio.Event() for _ in range(3)]
        tasks = []
        for release in releases:
            tasks.append(asyncio.create_task(task(release)))
            await asyncio.sleep(0)
            clock.wait(10)
        for number in (0, 1):
            releases[number].set()
            assert await tasks[number]
            clock.wait(100)
        tasks[2].cancel()
        await asyncio.wait(tasks)

    asyncio.run(main())
    assert [(row.total, row.p50, row.max) for row in regions.table()] == [(360, 120, 210)] * 2
    assert inspect.iscoroutinefunction(task)


def test_async_with_and_a_coroutine_under_a_plain_decorator(clock):
    regions, places = Regions(), []

    async def fetch():
        await asyncio.sleep(0)
        clock.wait(5)
        return "done"

    logged = regions.region("logged")(functools.wraps(fetch)(lambda: fetch()))
    blocking = regions.region("run")(functools.wraps(fetch)(lambda: asyncio.run(fetch())))

    async def main():
        places.append(next_line())
        async with asyncio.Lock(), regions.region("block"), contextlib.AsyncExitStack() as stack:
            places.append(next_line())
            await stack.enter_async_context(regions.region("stacked"))
            return await logged()

    assert asyncio.run(main()) == blocking() == "done"
    table = regions.table()
    assert [(row.count, row.total) for row in table] == [(1, 5)] * 4
    assert [table[name].location for name in ("block", "stacked")] == places


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_child_forked_during_a_fold_keeps_folding(monkeypatch):
    regions, folding, forked = Regions(), threading.Event(), threading.Event()
    work, real = regions.region("work")(lambda: None), module._Sums.updated

    def slowly(sums, marks):
        monkeypatch.setattr(module._Sums, "updated", real)
        folding.set()
        forked.wait()
        return real(sums, marks)

    monkeypatch.setattr(module._Sums, "updated", slowly)
    thread = threading.Thread(target=lambda: [work() for _ in range(module._MOST_MARKS)])
    thread.start()
    assert folding.wait(30)
    if not (child := os.fork()):
        status = 1
        try:
            before = regions.table()["work"].count
            [work() for _ in range(10_000)]
            (group,) = regions._latest.groups.values()
            added = regions.table()["work"].count - before
            status = int(added != 10_000 or len(group.marks) > module._MOST_MARKS)
        finally:
            os._exit(status)
    forked.set()
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


def test_an_asynchronous_generator_gets_what_is_sent_and_thrown(clock):
    regions, seen = Regions(), []

    @regions.region("stream")
    async def stream():
        try:
            seen.append((yield 1))
            yield 2
        except KeyError:
            yield 3
        finally:
            clock.wait(7)

    async def main():
        items = stream()
        seen.extend([await anext(items), await items.asend("x"), await items.athrow(KeyError())])
        await items.aclose()
        seen.extend([item async for item in stream()])

    asyncio.run(main())
    assert seen == ["x", 1, 2, 3, None, 1, 2]
    assert (regions.table()["stream"].count, regions.table()["stream"].total) == (2, 14)


def test_a_loop_closes_an_abandoned_asynchronous_generator_once(caplog):
    regions, streams, closed = Regions(), [], []

    @regions.region("stream")
    async def stream():
        try:
            yield
        finally:
            await asyncio.sleep(0)
            closed.append(True)

    async def main():
        streams.append(stream())
        await anext(streams[0])

    asyncio.run(main())
    assert (closed, caplog.text, regions.table()["stream"].incomplete) == ([True], "", 0)


def test_threads_lose_nothing_while_the_table_is_read():
    regions, interval = Regions(), sys.getswitchinterval()
    work = regions.region("work")(lambda: None)
    threads = [threading.Thread(target=lambda: [work() for _ in range(15_000)]) for _ in range(4)]
    sys.setswitchinterval(1e-5)
    try:
        [thread.start() for thread in threads]
        while any(thread.is_alive() for thread in threads):
            assert all(0 <= row.incomplete <= 4 for row in regions.table())
    finally:
        sys.setswitchinterval(interval)
    row = regions.table()["work"]
    assert (row.count, sum(row.histogram)) == (60_000, 60_000) and row.max > 0


def test_memory_does_not_grow_with_the_count(clock):
    tracemalloc.start()
    try:
        assert timed(clock, range(1000, 101_000)).count == 100_000
        assert tracemalloc.get_traced_memory()[1] < 2_500_000
    finally:
        tracemalloc.stop()


def test_too_many_groups_share_a_row():
    regions = Regions(max_groups=2)
    with pytest.warns(RuntimeWarning, match="more than 2 names") as warned:
        for number in [*range(10), 0]:
            with regions.region(f"user {number}"):
                pass
    table = regions.table()
    assert {row.name: row.count for row in table} == {
        "(other regions)": 8,
        "user 0": 2,
        "user 1": 1,
    }
    assert [each.filename for each in warned] == [__file__] and "max_groups" in str(table)


def test_the_printed_table_keeps_names_as_text(clock):
    regions = Regions()
    assert str(regions.table()) == "No regions"
    with regions.region("[red]\x1b[2J"):
        clock.wait(999_600)
    _, name, figures = str(regions.table()).splitlines()
    assert str(regions) == str(regions.table())
    assert name.startswith("[red]\\x1b[2J  ")
    assert " ".join(figures.split()) == "1 1 ms 1 ms 1 ms 1 ms 631 us █ 1 ms"


def test_misuse_is_named():
    regions = Regions()
    with pytest.raises(TypeError, match="name must be text"):
        regions.region(print)
    with pytest.raises(TypeError, match="only a function"):
        regions.region("class")(Clock)
    shared = regions.region("shared")
    with shared, pytest.raises(RuntimeError, match="already open"), shared:
        pass
    assert regions.table()["shared"].count == 1
