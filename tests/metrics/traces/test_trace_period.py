"""Which events say when a trace begins and ends."""

import json

import pytest
from click.testing import CliRunner

from ogive.cli.commands import app

START = 1_790_000_000_000_000
# Ten steps in 1,000 microseconds, with one gap of 50.
WORK = [
    {"ph": "X", "name": "step", "ts": START + 95 * step + (50 if step >= 5 else 0), "dur": 95}
    for step in range(10)
]
WITHOUT_DURATION = {
    **{phase: [{"ph": phase, "id": 1}] for phase in "iIMCstfcnRPNODvV()Tp"},
    "empty X": [{"ph": "X", "dur": 0}],
    "empty B and E": [{"ph": "B"}, {"ph": "E"}],
    "empty b and e": [{"ph": "b", "id": 1}, {"ph": "e", "id": 1}],
}


def traced(events, *arguments):
    command = ["trace", "-", "--json", *arguments]
    return json.loads(CliRunner().invoke(app, command, input=json.dumps(events)).stdout)


@pytest.mark.parametrize("time", [0, 2 * START])
@pytest.mark.parametrize("kind", WITHOUT_DURATION)
def test_an_event_without_duration_does_not_stretch_the_period(kind, time):
    strays = [{"name": "step", "ts": time} | fields for fields in WITHOUT_DURATION[kind]]
    result = traced(WORK + strays, "--busy", "step", "--window", "100us")
    assert result["events"] == len(WORK + strays)
    assert result["duration_ns"] == 1_000_000
    assert result["utilization"]["overall"] == pytest.approx(0.95)
    assert result["utilization"]["windows"][0]["worst"] == 0.5


def test_a_region_that_lacks_an_end_reaches_only_as_far_as_other_regions():
    events = [
        {"ph": "i", "ts": 0},
        {"ph": "E", "name": "wait", "ts": START + 100, "tid": 1},
        {"ph": "B", "name": "wait", "ts": START + 800, "tid": 2},
        {"ph": "i", "ts": 2 * START},
    ]
    result = traced(WORK + events, "--pause", "wait")
    assert result["utilization"]["overall"] == pytest.approx(0.7)


def test_instants_alone_span_no_time():
    assert traced([{"ph": "i", "ts": 0}, {"ph": "i", "ts": START}])["duration_ns"] == 0


@pytest.mark.parametrize("time", [0, 2 * START])
@pytest.mark.parametrize(
    "fields", [{"ph": "B"}, {"ph": "E"}, {"ph": "b", "id": 1}, {"ph": "X", "dur": -1}]
)
def test_a_far_event_with_no_partner_does_not_stretch_the_period(fields, time):
    result = traced([*WORK, {"name": "lost", "ts": time} | fields], "--busy", "step")
    assert result["duration_ns"] == 1_000_000
    assert result["utilization"]["overall"] == pytest.approx(0.95)
    assert any("not stretched to 1 event" in note for note in result["notes"])


def test_a_near_event_with_no_partner_extends_the_period():
    result = traced([*WORK, {"ph": "B", "name": "main", "ts": START - 1000}], "--busy", "step")
    assert result["utilization"]["overall"] == pytest.approx(0.475)


def test_whole_regions_on_two_clocks_are_reported():
    assert traced(WORK, "--busy", "step")["notes"] == []
    early = {"ph": "X", "name": "start", "ts": 0, "dur": 1}
    (note,) = traced([*WORK, early], "--busy", "step")["notes"]
    assert "another clock" in note
