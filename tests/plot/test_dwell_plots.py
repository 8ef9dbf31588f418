"""What the pictures of a signal show."""

import numpy as np
import pytest
import signals as bench

from crnlang import dwell
from crnlang.plot import plot_amplitudes, plot_dwells, plot_trace, plot_transitions


@pytest.fixture(scope="module")
def fitted():
    signal, truth = dwell.Model([-3, -2], [0.02, 0.02], dwell.geometric([8, 12])).sample(200_000, 1)
    return signal, truth, dwell.fit(signal[:20_000], 2)


def peaks(heights):
    rises = np.sign(np.diff(heights[heights > heights.max() / 20]))
    return np.sum(np.diff(rises[rises != 0]) < 0)


def test_a_long_trace_is_a_density_above_a_close_up(fitted):
    signal, truth, profile = fitted
    overview, detail = plot_trace(signal, truth, profile).axes
    assert overview.images[0].get_array().sum() == len(signal)
    assert set(overview.lines[0].get_ydata()) == set(profile.means)
    places, decoded = detail.lines[1].get_data()
    assert np.array_equal(decoded, profile.means[truth[places.astype(int) - 1]])
    assert 20 < np.count_nonzero(np.diff(decoded)) < 100


def test_uneven_bins_of_dwells_make_no_false_peaks(fitted):
    signal, truth, profile = fitted
    seen = 0
    for panel in plot_dwells(signal, truth, profile).axes:
        (decoded, edges, _), (expected, _, _) = (panel.patches[layer].get_data() for layer in (0, 1))
        assert peaks(expected) == 1 and np.abs(decoded - expected).max() < 0.15 * expected.max()
        seen += decoded @ np.diff(np.log10(edges))
    assert seen == pytest.approx(np.count_nonzero(np.diff(truth)) - 1)


@pytest.mark.parametrize("step", [1e-9, 0.007, 0.05])
def test_the_mixture_follows_the_histogram_whatever_the_converter(fitted, step):
    signal = np.append(np.round(fitted[0] / step) * step, 1e4)
    linear, logarithmic = plot_amplitudes(signal, fitted[2]).axes
    counts, edges, _ = linear.patches[0].get_data()
    mixture = np.interp((edges[1:] + edges[:-1]) / 2, *linear.lines[-1].get_data())
    assert np.abs(counts - mixture).max() < 0.08 * counts.max()
    assert counts.sum() == 200_000 and "1 more" in logarithmic.get_xlabel()


def test_the_graph_has_an_arrow_for_each_jump_that_is_made():
    panel = plot_transitions(dwell.fit(bench.four_levels().sample(20_000, 0)[0], 4)).axes[0]
    shares = [float(text.get_text()[:-1]) / 100 for text in panel.texts if text.get_text().endswith("%")]
    np.testing.assert_allclose(shares, bench.FOUR_JUMPS[bench.FOUR_JUMPS > 0], atol=0.1)
    assert len(panel.patches) == 4 + len(shares) and panel.texts[0].get_text().splitlines()[0] == "level 0"


@pytest.mark.parametrize(
    "signal", [[0, 1] * 6, np.repeat([0.0, 5.0], 3000), np.random.default_rng(0).normal(size=50)], ids=len
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_every_picture_is_drawn_of_odd_signals(cli, tmp_path, signal):
    np.save(tmp_path / "s.npy", signal)
    names = ["--plot", "--plot-dwells", "--plot-amplitudes", "--plot-transitions"]
    options = [part for name in names for part in (name, tmp_path / f"{name[2:]}.png")]
    assert cli("dwell", "fit", tmp_path / "s.npy", "--levels", 2, "--rate", 100, *options).status == 0
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in options[1::2])
