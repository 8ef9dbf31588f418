"""Sample rates and units, and profiles that were saved without them."""

import json
from pathlib import Path

import numpy as np
import pyabf
import pytest
from pyabf.abfWriter import writeABF1

from crnlang import CrnError, dwell
from crnlang.diagnostics import CrnWarning

SIGNAL, TRUTH = dwell.Model([10, 20], [1, 1], dwell.geometric([20, 30])).sample(6000, 0)
RELEASED = Path(__file__).parents[1] / "data/profiles"  # saved by the first release, with the results that it gave


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def axon(name, values=SIGNAL, rate=10_000, unit="pA", sweeps=2):
    writeABF1(values.reshape(sweeps, -1), name, rate, unit)
    return dwell.read_signal(name)


def table(header, times, form="%.10g", delimiter=","):
    np.savetxt("s.csv", np.c_[times, SIGNAL], form, delimiter, header=header, comments="")
    return dwell.read_signal("s.csv", 2)[0]


COUNT = np.arange(len(SIGNAL))


@pytest.mark.parametrize(
    ("header", "times", "rate", "unit"),
    [
        ("", (COUNT + 1) * 1e-4, 10_000, None),
        ("time,current", 500 + COUNT / 50, 50, None),
        ("Time (ms),I (pA)", COUNT / 20, 20_000, "pA"),
        ("t [µs],I [nA]", COUNT * 100, 10_000, "nA"),
        ("TIME (MS),channel A", COUNT / 20, 20_000, None),
        ("t_s,V_m", COUNT, 1, None),
        ("t,I\nms,pA", COUNT, 1000, "pA"),
        ("time (min),A", COUNT / 600, 10, None),
        ("time,I", np.round(COUNT / 3000, 4), 3000, None),
        ("time,I", np.round(COUNT / 10_000, 3), 10_000, None),
        ("", COUNT, None, None),
        ("time,I", COUNT, None, None),
        ("voltage (mV),I", COUNT / 10, None, None),
        ("temperature,I", COUNT / 10, None, None),
        ("", SIGNAL[::-1], None, None),
    ],
)
def test_a_time_column_gives_the_rate(header, times, rate, unit):
    sweep = table(header, times)
    assert (sweep.rate, sweep.unit) == (rate and pytest.approx(rate, rel=1e-3), unit)


def test_uneven_times_give_no_rate_and_a_given_rate_stands():
    with pytest.warns(CrnWarning, match="column 1 are not evenly spaced"):
        assert table("time,I", (COUNT + 50 * (COUNT > 3000)) / 1000).rate is None
    with pytest.warns(CrnWarning, match="`frames`, which is no known unit"):
        assert table("time (frames),I", COUNT / 2).rate is None
    assert dwell.read_signal("s.csv", 2, rate=250)[0].rate == 250


def test_a_numpy_table_gives_the_rate():
    np.save("s.npy", np.rec.fromarrays([COUNT / 2, SIGNAL], names="time_ms,I"))
    assert dwell.read_signal("s.npy", "I")[0].rate == 2000


def test_slices_keep_the_rate_and_arithmetic_drops_the_unit():
    sweep = axon("s.abf")[0]
    assert (sweep[10:].rate, sweep[::5].rate, sweep[::5].unit) == (10_000, 2000, "pA")
    assert type(sweep * 1000) is np.ndarray and isinstance(sweep.mean(), float)


def test_dwells_are_given_in_seconds_with_their_errors(cli):
    sweeps = axon("s.abf")
    summary = cli("dwell", "fit", "s.abf", "--levels", 2, "-o", "p.json").err
    profile, lengths = dwell.Profile.load("p.json"), np.diff(np.flatnonzero(np.diff(TRUTH)))
    lengths = [lengths[1 - TRUTH[0] :: 2], lengths[TRUTH[0] :: 2]]
    np.testing.assert_allclose(profile.mean_dwells_in_seconds, [each.mean() / 1e4 for each in lengths], rtol=0.03)
    errors = [each.std() / np.sqrt(len(each)) / 1e4 for each in lengths]
    np.testing.assert_allclose(profile.dwell_errors_in_seconds, errors, rtol=0.2)
    assert f"{profile.mean_dwells_in_seconds[0]:.4g} ± {profile.dwell_errors_in_seconds[0]:.2g}" in summary
    assert dwell.fit(sweeps, 2).to_json() == Path("p.json").read_text()
    header, first = cli("dwell", "decode", "s.abf", "--profile", "p.json", "--dwells").out.split()[:2]
    row = dict(zip(header.split(","), map(float, first.split(","))))
    assert row["seconds"] == row["length"] / 1e4
    with pytest.raises(CrnError, match="no sample rate"):
        print(dwell.fit(SIGNAL, 2).mean_dwells_in_seconds)


def test_recordings_in_other_units_are_converted(cli):
    pico, nano = axon("p.abf"), axon("n.abf", SIGNAL / 1000, unit="nA")
    assert cli("dwell", "fit", "p.abf", "n.abf", "--levels", 2, "-o", "p.json").status == 0
    for profile in (dwell.Profile.load("p.json"), dwell.fit(pico + nano, 2)):
        np.testing.assert_allclose(profile.means, [10, 20], atol=0.1)
        assert np.mean(dwell.decode(nano, profile) == TRUTH) > 0.999 and profile.unit == "pA"
    higher = dwell.fit(axon("h.abf", SIGNAL / 500, unit="nA"), 2)
    assert list(dwell.classify(pico + dwell.read_signal("h.abf"), [profile, higher], 3000).best) == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("other", "message"), [({"rate": 50_000}, "has 50,000 samples a second"), ({"unit": "mV"}, "is in mV")]
)
def test_recordings_that_cannot_be_pooled_are_refused(cli, other, message):
    one, two = axon("a.abf"), axon("b.abf", **other)
    outcome = cli("dwell", "fit", "a.abf", "b.abf", "--levels", 2)
    assert outcome.status == 1 and f"b.abf {message}" in outcome.err
    with pytest.raises(CrnError, match=f"signal 3 {message}"):
        dwell.fit(one + two, 2)
    with pytest.raises(CrnError, match=message):
        dwell.decode(two, dwell.fit(one, 2))


def sweeps_by_pyabf(path, channel=0):
    peer = pyabf.ABF(str(path))
    return [(peer.setSweep(sweep, channel), peer.sweepY)[1].tolist() for sweep in peer.sweepList]


def test_sweeps_are_cut_without_visiting_each(monkeypatch):
    assert [sweep.tolist() for sweep in axon("s.abf", sweeps=10)] == sweeps_by_pyabf("s.abf")
    calls, real = [], pyabf.ABF.setSweep
    monkeypatch.setattr(pyabf.ABF, "setSweep", lambda *arguments: calls.append(real(*arguments)))
    assert len(axon("s.abf", sweeps=1000)) == 1000 and len(calls) <= 1


@pytest.mark.parametrize(("name", "channel"), [("noise.abf", 0), ("pulses.abf", 1)])
def test_public_sweeps_match_pyabf(corpus, name, channel):
    path = corpus / "signals" / name
    assert [sweep.tolist() for sweep in dwell.read_signal(path, channel + 1)] == sweeps_by_pyabf(path, channel)


@pytest.mark.parametrize("name", ["chains", "histograms", "hum"])
def test_a_released_profile_opens_whole(name):
    stored, then = (json.loads((RELEASED / f"{each}.json").read_text()) for each in (name, "results"))
    profile, then = dwell.Profile.load(RELEASED / f"{name}.json"), then[name]
    saved = json.loads(profile.to_json())
    for field, value in stored.items():
        if field in ("histograms", "jumps"):  # these are normalised again
            np.testing.assert_allclose(np.concatenate(saved[field]), np.concatenate(value), rtol=1e-12)
        else:
            assert saved[field] == value
    assert dwell.decode(then["signal"], profile).tolist() == then["levels"]
    assert profile.model.log_likelihood(then["signal"]) == pytest.approx(then["log_likelihood"], abs=1e-9)
    np.testing.assert_allclose(profile.mean_dwells, then["mean_dwells"], rtol=1e-9)
    np.testing.assert_allclose(profile.sample(5, 0)[0], then["sampled"], rtol=1e-9)
    assert ("removed hum" in str(profile)) == (name == "hum")
