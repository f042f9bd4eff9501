import gzip
import io
import json
import random
import re
import subprocess
import sys
import tracemalloc
import zlib
from collections import defaultdict
from decimal import Decimal

import numpy as np
import pytest
from click.testing import CliRunner

from ogive.cli.commands import app
from ogive.formats import chrome_trace
from ogive.metrics.traces.trace import Trace

FAULTS = ("cut_off", "overflowed", "damaged", "only_began", "only_ended", "unordered", "malformed")


def event(phase, name, ts, dur=None, **more):
    fields = {"ph": phase, "name": name, "ts": ts, "dur": dur, "pid": 1, "tid": 1} | more
    return {key: value for key, value in fields.items() if value is not None}


AWKWARD = {"text": '}, {"ph": "X"} ] \\ é\U0001f600', "list": [{"a": -1.5e3}, {"b": [None]}]}
EVENTS = [event("X", f"né{i % 3}", 10 * i + 0.125, i + 0.5, args=AWKWARD) for i in range(12)]
TOTALS = {"né0": 20_000, "né1": 24_000, "né2": 28_000}


def run(data, *arguments):
    data = json.dumps(data) if isinstance(data, list | dict) else data
    return CliRunner().invoke(app, ["trace", "-", *arguments], input=data, catch_exceptions=False)


def found(data, *arguments):
    result = run(data, "--json", *arguments)
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout, parse_constant=pytest.fail)


def totals(result):
    return {row["name"]: row["total_ns"] for row in result["regions"]}


def faults(result):
    assert tuple(result["incomplete"]) == FAULTS
    present = {name: value for name, value in result["incomplete"].items() if value}
    assert len(result["notes"]) >= len(present)
    return present


@pytest.fixture(params=[7, 300, chrome_trace.CHUNK_SIZE])
def chunk(request, monkeypatch):
    monkeypatch.setattr(chrome_trace, "CHUNK_SIZE", request.param)


def test_every_form_reads_alike(chunk):
    whole = {"v": 12345678901234567890, "traceEvents": EVENTS, "samples": [{"ph": 1}, {}, {}]}
    text = json.dumps(whole, ensure_ascii=False)
    forms = [
        json.dumps(EVENTS),
        json.dumps(whole, indent=2).replace("\n", "\r\n"),
        json.dumps(EVENTS)[:-1] + ",\n]",
        "\n".join(map(json.dumps, EVENTS)),
        json.dumps(EVENTS[:5]) + json.dumps({"traceEvents": EVENTS[5:]}),
        *(text.encode(name) for name in ("utf-8", "utf-8-sig", "utf-16")),
        gzip.compress(text.encode()),
        gzip.compress(text.encode()[:999]) + gzip.compress(text.encode()[999:]),
    ]
    for form in forms:
        result = found(form)
        assert (totals(result), result["events"], result["notes"]) == (TOTALS, 12, [])


def test_a_file_cut_anywhere_is_read_that_far(chunk):
    parts = [json.dumps(each) for each in EVENTS[:3]]
    text = '{"traceEvents": [' + ", ".join(parts) + '], "name": "x"}'
    for size in range(len('{"traceEvents": ['), len(text)):
        trace = Trace(io.BytesIO(text[:size].encode()))
        assert trace.spans.complete == sum(part in text[:size] for part in parts)
        assert {name for name, value in trace.faults().items() if value} == {"cut_off"}
    assert "cut off" in run(text[:-30]).stdout


def test_a_cut_or_damaged_gzip_stream_is_read_that_far():
    events = [event("X", "a", i, i % 977) for i in range(20_000)]
    packed = gzip.compress(json.dumps(events).encode(), 1)
    half = packed[: len(packed) // 2]
    result = found(half)
    assert result["events"] == zlib.decompressobj(31).decompress(half).count(b"}") > 5000
    assert faults(result) == {"cut_off": True} and "gzip stream is cut off" in result["notes"][0]
    result = found(packed[:-8] + bytes(8))
    assert result["events"] == 20_000 and "CRC check failed" in result["notes"][0]


@pytest.mark.parametrize("at", [0, 5, 12])
@pytest.mark.parametrize("form", ["array", "object", "lines"])
@pytest.mark.parametrize(
    "damage",
    [
        '{"ph": "X", "name": "a"b", "args": {"l": [{"a": 1}, {"b": 2}], "m": "a long tail"}}',
        '{"ph": "X", "name": "C:\\Users\\someone\\a.py", "ts": 1, "dur": 1}',
        '{"ph": "X", "args": ' + "[" * 5000 + "}",
    ],
    ids=["quote", "backslash", "brackets"],
)
def test_damage_costs_only_the_event_that_has_it(damage, form, at):
    parts = [json.dumps(each | {"args": {}}) for each in EVENTS]
    parts.insert(at, damage)
    body = ",\n".join(parts)
    texts = {"array": f"[{body}]", "object": f'{{"traceEvents": [{body}], "a": 1}}'}
    result = found(texts.get(form, "\n".join(parts)))
    assert (totals(result), faults(result)) == (TOTALS, {"damaged": 1})


def test_damage_around_the_events():
    for text in ('{"host": "a"b", "traceEvents": %s, "z": 1}', "%s and then some words"):
        result = found(text % json.dumps(EVENTS))
        assert (totals(result), faults(result)) == (TOTALS, {"damaged": 1})


def test_nanoseconds_stay_exact_far_from_zero():
    text = """[
        {"ph": "B", "name": "a", "ts": 1790000000000000.001},
        {"ph": "E", "ts": 1790000000000001.0},
        {"ph": "B", "name": "b", "ts": "1790000000000002"},
        {"ph": "E", "ts": 1.790000000000002007e15},
        {"ph": "X", "name": "c", "ts": 1790000000000003.25, "dur": 0.99999999},
        {"ph": "X", "name": "d", "ts": 1790000000000003, "dur": 1E0}]"""
    result = found(text, "--busy", "a", "--window", "1us")
    assert totals(result) == {"a": 999, "b": 7, "c": 1000, "d": 1000}
    assert (result["duration_ns"], result["utilization"]["overall"]) == (4249, 999 / 4249)
    assert result["regions"][2]["histogram"] == {"edges_ns": [1000, 1585], "counts": [1]}
    assert totals(found([event("B", "a", -0.5), event("E", "a", 0.25)])) == {"a": 750}


def test_unmatched_ends_are_counted_and_not_timed():
    events = [
        event("M", "process_name", 0),
        event("X", "start", 100, 1),
        event("E", "early", 110),
        event("B", "outer", 120),
        event("B", "lost", 125),
        event("B", "outer", 130, tid=2),
        event("E", "outer", 150),
        event("X", "outer", 190),
        event("X", "last", 199, 1),
    ]
    result = found(events, "--pause", "early|last", "--window", "20us")
    rows = {row["name"]: row for row in result["regions"]}
    assert [rows["outer"][key] for key in ("count", "incomplete", "max_ns")] == [3, 2, 30_000]
    assert rows["outer"]["histogram"]["counts"] == [1] and rows["early"]["p50_ns"] is None
    assert faults(result) == {"only_began": 3, "only_ended": 1}
    assert result["utilization"]["overall"] == 0.89
    assert result["utilization"]["windows"][0]["worst"] == 0.5
    assert "3 regions began and never ended" in run(events).stdout


@pytest.mark.parametrize("seed", range(5))
def test_shuffled_nested_events_and_their_utilization(seed):
    rng, events, durations = random.Random(seed), [], defaultdict(list)
    inside = {name: np.zeros(400, bool) for name in "abc"}
    for thread in range(3):
        stack, times = [], sorted(rng.sample(range(400), 60))
        for left, time in zip(range(60, 0, -1), times, strict=True):
            if stack and (len(stack) == left or rng.random() < 0.7):
                name, began = stack.pop()
                events.append(event("E", rng.choice([name, None]), time, tid=thread))
                durations[name].append(1000 * (time - began))
                inside[name][began:time] = True
            else:
                stack.append((rng.choice("abc"), time))
                events.append(event("B", stack[-1][0], time, tid=thread))
    events += [event("X", "whole", 0, 400)]
    durations["whole"].append(400_000)
    rng.shuffle(events)
    result = found(events, "--busy", "a", "--busy", "b", "--pause", "c", "--window", "0.1ms")
    for row in result["regions"]:
        wanted = np.quantile(durations.pop(row["name"]), [0.5, 0.99, 1], method="inverted_cdf")
        assert [row["p50_ns"], row["p99_ns"], row["max_ns"]] == wanted.tolist()
    assert not durations and list(faults(result)) == ["unordered"]
    running = np.cumsum([0, *np.repeat((inside["a"] | inside["b"]) & ~inside["c"], 100)])
    means = (running[10_000:] - running[:-10_000]) / 10_000
    (window,) = result["utilization"]["windows"]
    assert (window["window_ns"], window["worst"]) == (100_000, means.min())
    assert [window["p1"], window["median"]] == pytest.approx(
        np.quantile(means, [0.01, 0.5]), abs=2e-4
    )


def test_asynchronous_events_pair_by_category_scope_and_id():
    pairs = {
        "across": ({"id": "0x1"}, {"id": "0x1", "pid": 2, "tid": 9}),
        "category": ({"id": "0x1", "cat": "net"},) * 2,
        "scope": ({"id": "0x1", "scope": "s"},) * 2,
        "local": ({"id2": {"local": "0x1"}},) * 2,
        "elsewhere": ({"id2": {"local": "0x1"}, "pid": 2},) * 2,
        "global": ({"id2": {"global": 7}}, {"id2": {"global": 7}, "pid": 3}),
    }
    events = [event("b", name, i, **pair[0]) for i, (name, pair) in enumerate(pairs.items())]
    events += [event("e", None, 10 + 2 * i, **pair[1]) for i, pair in enumerate(pairs.values())]
    result = found([*events, event("S", "old", 0, id=5), event("F", "old", 3, id=5)])
    assert totals(result) == {name: 1000 * (10 + i) for i, name in enumerate(pairs)} | {"old": 3000}
    assert not faults(result)


@pytest.mark.parametrize("spelled", [int, str, float])
def test_numbers_mean_the_same_however_they_are_written(spelled):
    events = [
        event("B", "call", 1),
        event("C", "garbage collection", 2, args={"collecting": spelled(1)}),
        event("C", "garbage collection", 4, pid=spelled(1), args={"collecting": spelled(0)}),
        event("E", "call", spelled(6), pid=spelled(1), tid=spelled(1)),
    ]
    assert totals(found(events)) == {"call": 5000, "garbage collection": 2000}


def test_groups_are_by_name_place_and_category():
    events = [
        event("X", "f (/a (1)/b.py:10)", 0, 1),
        event("X", "/a (1)/b.py(9): f", 0, 1),
        event("X", "step", 0, 1, cat="gpu"),
        event("X", "step", 0, 1, cat="cpu,slow"),
        event("X", "step", 0, 1, sf=4),
        event("X", "step", 0, 1, stack=["main", "train"]),
        event("X", 7, 0, 1),
    ]
    result = found({"traceEvents": events, "stackFrames": {"4": {"name": "run"}}}, "--busy", "slow")
    assert [(row["name"], row["location"], row["category"]) for row in result["regions"]] == [
        ("7", "", ""),
        ("f", "/a (1)/b.py:9", ""),
        ("f", "/a (1)/b.py:10", ""),
        ("step", "", "cpu,slow"),
        ("step", "", "gpu"),
        ("step", "run", ""),
        ("step", "train", ""),
    ]
    assert result["utilization"]["matches"][0]["regions"] == 1


def test_steps_and_methods_are_grouped_without_their_numbers():
    names = ["ProfilerStep#1", "ProfilerStep#20", "ProfilerStep#x", "load (cold) (/a (1)/b.py:3)"]
    names += [f"<built-in method sum of Tensor object at 0x7f{i}a>" for i in range(3)]
    rows = found([event("X", name, 0, 1) for name in names])["regions"]
    assert [(row["name"], row["location"], row["count"]) for row in rows] == [
        ("<built-in method sum of Tensor object>", "", 3),
        ("ProfilerStep#x", "", 1),
        ("ProfilerStep*", "", 2),
        ("load (cold)", "/a (1)/b.py:3", 1),
    ]


@pytest.mark.parametrize(
    ("pattern", "names", "by_place"),
    [
        ("train", ["train"], False),
        ("^train$", ["train"], False),
        (r"train\.py", ["train", "log", "save"], True),
        (r"^train\.py:9$", ["save"], True),
        (r"log \(", ["log"], True),
        ("enumerate(DataLoader)#next", ["enumerate(DataLoader)#next"], False),
        ("ProfilerStep#2", ["ProfilerStep*"], False),
        ("^$|typo", [], False),
    ],
)
def test_a_pattern_is_for_the_names_in_the_table_before_their_places(pattern, names, by_place):
    written = ["train (train.py:1)", "log (train.py:5)", "train.py(9): save"]
    written += ["enumerate(DataLoader)#next", "ProfilerStep#1", "ProfilerStep#2"]
    events = [event("X", name, at, 1, cat="any") for at, name in enumerate(written)]
    result = found(events, "--busy", pattern)
    (match,) = result["utilization"]["matches"]
    assert (match["commonest"], match["by_place"]) == (names, by_place)
    assert result["utilization"]["overall"] == len(names) / 6
    assert any("by place" in note for note in result["notes"]) == by_place
    assert "  ".join(names) in run(events, "--busy", pattern).stdout.partition("overall")[2]


@pytest.mark.parametrize("width", [20, 30, 44, 50])
def test_figures_stay_under_their_headings_in_a_narrow_terminal(monkeypatch, width):
    monkeypatch.setenv("COLUMNS", str(width))
    lines = run([event("X", "a", at, 10**at) for at in range(3)]).stdout.splitlines()
    first = next(at for at, line in enumerate(lines) if "count" in line)
    headings, figures = lines[first : lines.index("a")], lines[lines.index("a") + 1 :]
    under = {
        word[0]: row[word.end() - 8 : word.end()].strip()
        for heading, row in zip(headings, figures, strict=False)
        for word in re.finditer(r"count|total|p50|p99|max", heading)
    }
    assert list(under.values()) == ["3", "111 us", "10 us", "100 us", "100 us"]
    assert max(map(len, lines)) <= width and "histogram" not in map(str.strip, lines)


def test_impossible_events_are_skipped_and_counted():
    wrong = [
        event("X", "a", ts, 1) for ts in (None, "soon", float("nan"), 1e300, "1e9999999", True)
    ]
    wrong += [event("X", "a", 1, -2), event("b", "a", 1), event([], "a", 1), {}, 3, "ph", [], None]
    result = found(wrong + EVENTS)
    assert (totals(result), faults(result)) == (TOTALS, {"malformed": len(wrong)})


def test_neither_command_needs_an_extra(tmp_path):
    (tmp_path / "trace.json").write_text(json.dumps(EVENTS))
    code = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["prometheus_client", "opentelemetry", "google"]))
        from ogive.cli.commands import app
        for command in ("trace trace.json --busy 1", "sizes --prometheus"):
            assert not app(command.split(), standalone_mode=False)
    """
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    assert b"12 regions" in printed and b"ogive_files_bytes" in printed


def test_the_printed_report():
    events = [
        event("X", "[red]\x1b[2J", 0, 3000),
        event("X", "gc", 1000, 500),
        event("X", "", 0, 1),
    ]
    shown = run(
        events, "--pause", "gc", "--pause", "typo", "--window", "1ms,1s", "--top", "2"
    ).stdout
    lines = [" ".join(line.split()) for line in shown.splitlines()]
    assert lines[0] == "3 events over 3 ms, 3 regions" and "[red]\\x1b[2J" in lines
    assert {"1 ms 50.0% 50.0% 75.0%", "3 ms 83.3% 83.3% 83.3%"} <= set(lines)
    for words in ("1 more group", "No region matches --pause 'typo'", "shortened"):
        assert words in shown
    windows = found(events, "--busy", "gc")["utilization"]["windows"]
    assert [each["window_ns"] for each in windows] == [10**power for power in range(1, 7)]
    assert "No regions" in run([]).stdout
    assert "not UTF-8" in run(b'[{"ph": "X", "name": "\xe9\t", "ts": 0, "dur": 1}]').stdout


@pytest.mark.parametrize(
    ("data", "arguments", "message"),
    [
        ("", [], "standard input: the file is empty"),
        ("a,b\n1,2\n", [], "not a Chrome trace in JSON: it starts with 'a'"),
        ({"events": EVENTS}, [], "no traceEvents"),
        ([{"a": 1}], [], "no event has a ph and a ts"),
        ('{"schemaVersion": 1', [], "cut off before the first event"),
        (b"\x1f\x8b\x08", [], "gzip stream is cut off"),
        ([event("X", "a", 1, 0)], ["--busy", "a"], "spans no time"),
        (EVENTS, ["--busy", "*a"], "--busy takes a regular expression"),
        (EVENTS, ["--busy", "a", "--window", "10"], "with a unit"),
        (EVENTS, ["--busy", "a", "--window", "0ms"], "with a unit"),
        (EVENTS, ["--window", "1ms"], "needs --busy or --pause"),
        (EVENTS, ["--top", "-1"], "--top"),
    ],
    ids=range(12),
)
def test_refusals_are_one_line(data, arguments, message):
    result = run(data, *arguments)
    assert (result.exit_code, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert message in result.stderr


def test_events_are_not_all_held_at_once():
    one = json.dumps(event("X", "a", 1.5, 2, args={"shapes": ["x" * 100] * 20}))
    stream = io.BytesIO(f'{{"traceEvents": [{",".join([one] * 10_000)}]}}'.encode())
    tracemalloc.start()
    try:
        assert Trace(stream).table()["a"].total == 10_000 * 2000
        assert tracemalloc.get_traced_memory()[1] < stream.tell() / 4
    finally:
        tracemalloc.stop()


def written_by(path, *arguments, cut=((), ())):
    """The command's result for a file, checked against the whole file loaded at once.

    `cut` has the Python ids of the calls that never ended, and of those that only ended.
    """
    command = ["trace", str(path), "--json", *arguments]
    result = json.loads(CliRunner().invoke(app, command).stdout)
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        events = json.load(file, parse_float=Decimal)["traceEvents"]
    whole = [
        each for each in events if each.get("args", {}).get("Python id") not in (*cut[0], *cut[1])
    ]
    wanted = sum(each["dur"] * 1000 for each in whole if each["ph"] == "X")
    timed = [row for row in result["regions"] if row["name"] != "garbage collection"]
    assert (result["events"], sum(row["total_ns"] for row in timed)) == (len(events), wanted)
    counts = zip(("only_began", "only_ended"), map(len, cut), strict=True)
    assert faults(result) == {name: count for name, count in counts if count}
    return {row["name"]: row for row in result["regions"]}, result["utilization"]


@pytest.mark.slow
def test_a_trace_that_torch_profiler_wrote(tmp_path):
    pytest.importorskip("torch")
    # Torch's tracer garbles the names of code that is freed while it runs, as an import's is, and
    # then fails. So this is a fresh process, and a first profile does the lazy imports.
    code = """if True:
        import torch
        layer = torch.nn.Linear(16, 16)
        with torch.profiler.profile(), torch.profiler.record_function("first"):
            layer(torch.ones(4, 16))
        with torch.profiler.profile(record_shapes=True, with_stack=True) as profile:
            for _ in range(5):
                with torch.profiler.record_function("step"):
                    layer(torch.ones(4, 16))
        profile.export_chrome_trace("trace.json.gz")
        own = next(each for each in profile.key_averages() if each.key == "aten::addmm")
        print(own.count, own.cpu_time_total)
    """
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path)
    count, microseconds = map(float, printed.split())
    with gzip.open(tmp_path / "trace.json.gz") as file:
        calls = [e for e in json.load(file)["traceEvents"] if e.get("cat") == "python_function"]
    parents = {each["args"]["Python id"]: each["args"]["Python parent id"] for each in calls}

    def stack(innermost):
        ids = [each["args"]["Python id"] for each in calls if innermost in each["name"]]
        while parents[ids[-1]] is not None:
            ids.append(parents[ids[-1]])
        return set(ids)

    at_end, at_start = stack("_disable_profiler"), stack(": _start_trace")
    cut = at_end, at_start - at_end
    rows, used = written_by(tmp_path / "trace.json.gz", "--busy", "^aten::addmm$", cut=cut)
    assert rows["step"]["count"] == rows["aten::addmm"]["count"] == count == 5
    assert rows["aten::addmm"]["total_ns"] == pytest.approx(microseconds * 1000, abs=10)
    assert re.search(r"linear\.py:\d+$", rows["forward"]["location"])
    assert used["matches"][0]["regions"] == 5 and 0 < used["overall"] < 1


@pytest.mark.filterwarnings("ignore:.*Profiler clears events")
def test_torchs_open_regions_and_unescaped_names(tmp_path, chunk):
    torch = pytest.importorskip("torch")
    names = ['say "hi"', '"', 'a", "b": {"c"}']
    with torch.profiler.profile() as profile:
        for name in names * 2:
            with torch.profiler.record_function(name):
                torch.ones(1)
        left_open = torch.profiler.record_function("open").__enter__()
    left_open.__exit__(None, None, None)
    profile.export_chrome_trace(str(tmp_path / "trace.json"))
    result = found((tmp_path / "trace.json").read_text())
    rows = {row["name"]: (row["count"], row["incomplete"]) for row in result["regions"]}
    assert [rows[name] for name in (*names, "open")] == [(2, 0)] * 3 + [(1, 1)]
    assert faults(result) == {"only_began": 1}


def test_calls_that_cross_the_ends_of_a_torch_profile_are_not_timed():
    def call(name, ts, dur, pid=1):
        return event("X", f"torch/autograd/profiler.py(9): {name}", ts, dur, pid=pid, cat=category)

    category = "python_function"
    events = [call("main", 1, 99), call("step", 2, 8), call("_start_trace", 3, 2)]
    events += [call("step", 20, 30), call("step", 90, 10), call("step", 4, 20, pid=2)]
    events += [event("X", "PyTorch Profiler (0)", 0, 100), event("X", "op", 95, 5)]
    result = found([*events, event("X", "later", 199, 1)], "--busy", "step")
    rows = {row["name"]: (row["count"], row["total_ns"]) for row in result["regions"]}
    assert [rows[name] for name in ("main", "step", "op")] == [(1, 0), (4, 50_000), (1, 5000)]
    assert faults(result) == {"only_began": 2, "only_ended": 2}
    assert result["utilization"]["overall"] == 58 / 200


def test_viztracers_overflow_and_open_calls(tmp_path):
    pytest.importorskip("viztracer")
    code = """if True:
        from viztracer import VizTracer
        tracer = VizTracer(tracer_entries=20, verbose=0)
        def outer():
            for _ in range(100):
                len("")
            inner()
        def inner():
            tracer.stop()
        tracer.start()
        outer()
        tracer.save("trace.json")
    """
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    text = (tmp_path / "trace.json").read_text()
    assert found(text)["incomplete"]["overflowed"] and "--tracer_entries" in run(text).stdout
    assert found(text[:-1])["incomplete"]["overflowed"]
    assert faults(found([event("B", "inner", 2), event("B", "outer", 1)])) == {"only_began": 2}


def test_a_trace_that_viztracer_wrote(tmp_path):
    pytest.importorskip("viztracer")
    script = tmp_path / "program.py"
    script.write_text("import gc\ndef work():\n    gc.collect()\nfor _ in range(3):\n    work()\n")
    command = [sys.executable, "-m", "viztracer", "--quiet", "--log_gc", "-o", "trace.json", script]
    subprocess.run(command, cwd=tmp_path, check=True)
    rows, used = written_by(tmp_path / "trace.json", "--pause", "garbage collection")
    assert (rows["work"]["count"], rows["work"]["location"]) == (3, f"{script}:2")
    assert rows["garbage collection"]["count"] >= 3
    assert used["windows"][0]["worst"] == 0 < used["overall"] < 1
