import os
import signal
import subprocess
import sys
import threading
import time

import pytest

from ogive._support.parallel import closing_pieces, run_in_order, thread_count


@pytest.mark.parametrize("threads", [1, 2, 7, 10**20])
def test_results_come_in_order_and_few_wait(threads):
    taken, leads = [], []

    def work(number):
        leads.append(number - len(taken))
        time.sleep(0.02 * (number % 50 == 0))
        return number

    run_in_order(iter(range(200)), work, taken.append, threads)
    assert taken == list(range(200))
    assert max(leads) <= 4 * threads


def test_work_really_overlaps():
    meeting, names = threading.Barrier(3, timeout=30), []
    run_in_order([0, 1, 2], lambda _: meeting.wait(), names.append, 3)
    assert sorted(names) == [0, 1, 2]


@pytest.mark.parametrize("stage", ["pieces", "work", "take"])
def test_the_first_error_is_raised_and_no_thread_is_left(stage):
    def step(name, number):
        if name == stage and number >= 5:
            time.sleep(0.05 * (number == 5))
            raise KeyError(number)
        return number

    before = threading.active_count()
    pieces = (step("pieces", number) for number in range(99))
    with pytest.raises(KeyError, match="5"):
        run_in_order(pieces, lambda n: step("work", n), lambda n: step("take", n), 4)
    assert threading.active_count() == before


def test_thread_count(monkeypatch, tmp_path):
    monkeypatch.setenv("OGIVE_NUM_THREADS", "3")
    assert (thread_count(None), thread_count(5)) == (3, 5)
    monkeypatch.setenv("OGIVE_NUM_THREADS", "many")
    with pytest.raises(ValueError, match="OGIVE_NUM_THREADS"):
        thread_count(None)
    monkeypatch.delenv("OGIVE_NUM_THREADS")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {1, 4, 6, 9}, raising=False)
    monkeypatch.setattr("ogive._support.cores._PROCESS", str(tmp_path))  # with no CPU quota
    assert thread_count(None) == 4


ENDLESS = """
import numpy as np, ogive
sketch = ogive.DynamicHistogram().update(1.0)
try:
    print("started", flush=True)
    sketch.update(np.broadcast_to(2.0, 10**12), threads={threads})
except KeyboardInterrupt:
    print("count", sketch.count)
"""


@pytest.mark.slow
@pytest.mark.parametrize("threads", [1, 3])
def test_ctrl_c_interrupts_and_changes_nothing(threads):
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", code + ENDLESS.format(threads=threads)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        try:
            assert child.stdout.readline() == "started\n"
            time.sleep(0.6)
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=60)[0] == "count 1\n"
        finally:
            child.kill()


FORK = """
import os, signal, threading, numpy as np, ogive
from ogive.distributions.locks import lock_for
values = np.arange(3e6)
sketch = ogive.QuantileSketch().update(values, threads=2)
holder = threading.Thread(target=lock_for(sketch).acquire)
holder.start()
holder.join()
if child := os.fork():
    raise SystemExit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
signal.alarm(60)
print(sketch.update(values, threads=2).count)
"""


def test_a_forked_child_works_even_if_a_lock_was_held():
    run = subprocess.run([sys.executable, "-c", FORK], capture_output=True, text=True, check=True)
    assert run.stdout == "6000000\n"


def test_an_interrupt_is_not_replaced_by_the_failure_to_close_a_busy_generator():
    entered = threading.Event()
    released = threading.Event()

    def pieces():
        entered.set()
        released.wait()
        yield 1

    with pytest.raises(KeyboardInterrupt), closing_pieces(pieces()) as pending:
        helper = threading.Thread(target=next, args=(pending,), daemon=True)
        helper.start()
        entered.wait()
        raise KeyboardInterrupt
    released.set()
    helper.join()
