"""The figures on signals in docs/checks.md: python benchmarks/signals.py [--corpus PATH] [SECTION...]"""

import argparse
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from hmmlearn.hmm import GaussianHMM

from crnlang import dwell, plot

# The four heaviest components of the paper's equation 2. It prints no transitions or dwell times, so those are ours.
FOUR_MEANS, FOUR_VARIANCES = [38.82, 52.26, 55.05, 59.87], [1.68, 1.18, 6.13, 1.83]
FOUR_JUMPS = np.array([[0, 1, 0, 0], [0.4, 0, 0.3, 0.3], [0, 0.7, 0, 0.3], [0, 1, 0, 0]])


def bell(mean, deviation, longest):
    weights = np.exp(-0.5 * ((np.arange(1, longest + 1) - mean) / deviation) ** 2)
    return weights / weights.sum()


def two_levels():
    return dwell.Model([45, 50], [20, 20], dwell.explicit([bell(12, 4, 30), bell(18, 5, 30)]))


def four_levels():
    """The lowest level has a peak of brief dwells and a long tail; the others are bells."""
    long_tailed = 0.8 * bell(10, 3, 300) + 0.2 * bell(120, 50, 300)
    histograms = [long_tailed, bell(25, 10, 60), bell(30, 12, 70), bell(20, 8, 50)]
    return dwell.Model(FOUR_MEANS, FOUR_VARIANCES, dwell.explicit(histograms, FOUR_JUMPS))


def patch(seed, size=20_000, channels=5, drift=0.0):
    """The current through a patch of like channels that flicker in bursts, and how many are open.

    The rates and the noise vary with the seed. A `drift` of 1 is as large as one channel's current.
    """
    random = np.random.default_rng([channels, seed])
    closed = [dwell.Branch(20, [random.uniform(2, 4)]), dwell.Branch(1, [random.uniform(40, 120)])]
    gate = dwell.Model([0, 1], [1, 1], dwell.chains([closed, [dwell.Branch(1, [random.uniform(12, 16)])]]))
    truth = sum(gate.sample(size, random)[1] for _ in range(channels))
    along = np.linspace(0, 1, size)
    slow = np.sin(2 * np.pi * (random.uniform(0.5, 2) * along + random.random())) + random.uniform(-2, 2) * along
    return 1.24 * (truth + drift * slow + random.normal(0, random.uniform(0.2, 0.24), size)) - 2.8, truth


def geometric_twin(model):
    topology = dwell.geometric(model.topology.mean_dwells(), model.topology.jumps())
    return dwell.Model(model.means, model.variances, topology)


def balanced_accuracy(decoded, truth):
    return np.mean([np.mean(decoded[truth == level] == level) for level in np.unique(truth)])


def hmmlearn_levels(signal):
    peer = GaussianHMM(2, n_iter=100, random_state=0, implementation="scaling").fit(signal[:, None])
    return np.argsort(np.argsort(peer.means_[:, 0]))[peer.predict(signal[:, None])]


def decoders(seeds=10):
    true, rows = two_levels(), {}
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        training = [true.sample(1000, random)[0] for _ in range(120)]
        signal, truth = true.sample(1_000_000, random)
        profile, geometric = dwell.fit(training, 2), dwell.fit(training, 2, chain=1)

        def viterbi(durations, profile=profile, signal=signal):
            return dwell.Model(profile.means, profile.variances, durations.topology()).viterbi(signal)

        flat_start = dwell.histograms(geometric.chains.topology, 30, tail=False)
        paths = {
            "true explicit model": true.viterbi(signal),
            "default": dwell.decode(signal, profile),
            "posterior": dwell.decode(signal, profile, "posterior"),
            "histograms straight from the chains": viterbi(dwell.histograms(profile.chains.topology)),
            "plain EM on histograms": viterbi(
                dwell.learn_histograms(training, profile.chains, flat_start, smooth=False)
            ),
            "geometric": dwell.decode(signal, geometric, "chains"),
            "Viterbi on the chains": dwell.decode(signal, profile, "chains"),
        }
        for name, path in paths.items():
            rows.setdefault(name, []).append(np.mean(path == truth))
    for name, accuracies in rows.items():
        ratios = np.divide(accuracies, rows["true explicit model"])
        print(f"{name:38}{np.mean(accuracies):8.2%}  ratio {ratios.mean():.2%}, worst of {seeds} {ratios.min():.2%}")


def levels():
    signal, truth = four_levels().sample(173_000, 0)
    visits, counted = truth[np.diff(truth, prepend=-1) != 0], np.zeros((4, 4))
    np.add.at(counted, (visits[:-1], visits[1:]), 1)
    counted /= counted.sum(1, keepdims=True)
    default, one, two = (dwell.fit(signal, 4, mixture=mixture) for mixture in (None, 1, 2))
    print(f"means {default.means.round(2)}, true {FOUR_MEANS}")
    print(f"largest error of a jump {np.abs(default.jumps - FOUR_JUMPS).max():.4f}")
    print(f"the same if the true jumps are counted {np.abs(counted - FOUR_JUMPS).max():.4f}")
    print(f"largest jump that is truly 0: {default.jumps[FOUR_JUMPS == 0].max():.1e}")
    unseen = four_levels().sample(173_000, 1)[0]
    for name, profile in (("default", default), ("one chain", one), ("two chains", two)):
        scores = profile.training.log_likelihood, profile.chains.log_likelihood(unseen)
        print(f"{name}: log-likelihood {scores[0]:.0f}, on another signal {scores[1]:.0f}")


def classification():
    sources = four_levels(), geometric_twin(four_levels())
    training = [source.sample(173_000, seed)[0] for seed, source in enumerate(sources)]
    tests = [source.sample(200 * 5000, 2 + seed)[0] for seed, source in enumerate(sources)]
    for name, options in (("default", {}), ("geometric", {"chain": 1})):
        profiles = [dwell.fit(signal, 4, **options) for signal in training]
        right = sum(np.sum(dwell.classify(signal, profiles, 5000).best == kind) for kind, signal in enumerate(tests))
        print(f"{name:12}{right} of 400 windows")


def patches(seeds=5):
    for name, drift in (("steady", 0), ("drift of 0.4", 0.4), ("drift of 1.5", 1.5)):
        recordings = [patch(seed, drift=drift) for seed in range(100, 100 + seeds)]
        right = [np.mean(dwell.decode(signal, dwell.fit(signal, 6)) == truth) for signal, truth in recordings]
        print(f"{name:14}{np.mean(right):8.2%}, worst of {seeds} {min(right):.2%}")


def pictures():
    """Redraws those of the manual."""
    signal, folder = patch(0, 100_000, drift=0.5)[0], Path(__file__).parent.parent / "docs/images"
    profile = dwell.fit(signal, 6, rate=10_000)
    plot.plot_trace(signal, dwell.decode(signal, profile), profile, folder / "signal-trace.png")
    plot.plot_amplitudes(signal, profile, folder / "signal-amplitudes.png")
    plot.plot_transitions(profile, folder / "signal-transitions.png")


def chemistry():
    signal = two_levels().sample(2000, 0)[0]
    network = dwell.network(*dwell.starting_point(signal, 2, emissions=[(45, 20), (50, 20)]))
    print(f"{network.n_species:,} species, {network.n_reactions:,} reactions")
    for method in ("bw3", "classical"):
        print(dwell.fit(signal, 2, emissions=[(45, 20), (50, 20)], method=method).training)


def scale():
    for count, source in ((2, two_levels()), (4, four_levels())):
        with tempfile.TemporaryDirectory() as folder:
            np.savetxt(Path(folder, "signal.csv"), source.sample(1_000_000, 0)[0], "%.4f")
            for call in (f"fit signal.csv --levels {count} -o p.json", "decode signal.csv --profile p.json -o out.csv"):
                # A fresh parent, since a child's peak memory starts from its parent's.
                measure = "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True); "
                measure += "u = r.getrusage(r.RUSAGE_CHILDREN); print(u.ru_utime + u.ru_stime, u.ru_maxrss)"
                command = [sys.executable, "-c", measure, sys.executable, "-m", "crnlang", "dwell", *call.split()]
                output = subprocess.run(command, cwd=folder, check=True, capture_output=True).stdout
                seconds, kilobytes = map(float, output.split())
                print(f"{count} levels, {call.split()[0]}: {seconds:.1f} s of CPU, {kilobytes / 1024:.0f} MB")


def channels(corpus):
    for number in (10, 44, 78):
        path = corpus / "signals" / f"channel-{number}.csv"
        (signal,), (truth,) = dwell.read_signal(path, 2), dwell.read_signal(path, 3)
        paths = {
            "default": dwell.decode(signal, dwell.fit(signal, 2)),
            "--hum keep": dwell.decode(signal, dwell.fit(signal, 2, hum="keep"), hum="keep"),
            "hmmlearn": hmmlearn_levels(signal),
            "hmmlearn, hum removed": hmmlearn_levels(signal - dwell.find_hum(signal)),
            "always closed": np.zeros(len(signal)),
        }
        noise = signal - np.where(truth, signal[truth > 0].mean(), signal[truth == 0].mean())
        print(f"channel-{number}: hum is {dwell.find_hum(noise).var() / noise.var():.0%} of the noise")
        for name, decoded in paths.items():
            print(f"  {name:24}{np.mean(decoded == truth):8.2%}, balanced {balanced_accuracy(decoded, truth):.2%}")


def five_channels(corpus):
    for name, size in (("five-channels", None), ("five-channels", 20_000), ("five-channels-drift", None)):
        signal, truth = (dwell.read_signal(corpus / f"signals/{name}.csv", column)[0][:size] for column in (2, 3))
        print(f"{name}, {len(signal):,} samples: {np.mean(dwell.decode(signal, dwell.fit(signal, 6)) == truth):.2%}")


def stretches(corpus, seeds=120):
    """Parts of the five-channel recording, each on a baseline of its own."""
    whole, labels = (dwell.read_signal(corpus / "signals/five-channels.csv", column)[0] for column in (2, 3))
    rows = {}
    for seed in range(seeds):
        random = np.random.default_rng(seed)
        size = random.choice([5000, 10_000, 20_000, 50_000])
        part, along = random.integers(len(whole) - size) + np.arange(size), np.linspace(0, 1, size)
        shapes = {
            "steady": 0 * along,
            "wave": np.sin(2 * np.pi * (random.uniform(0.3, 2) * along + random.random())),
            "decay": 2 * np.exp(-random.uniform(1, 8) * along),
            "random walk": np.cumsum(random.normal(0, size**-0.5, size)),
        }
        name = list(shapes)[seed % len(shapes)]
        signal = whole[part] + 1.24 * random.choice([-1, 1]) * 0.2 * 20 ** random.random() * shapes[name]
        with warnings.catch_warnings(record=True, action="always") as said:
            right = np.mean(dwell.decode(signal, dwell.fit(signal, 6)) == labels[part]) >= 0.95
        rows.setdefault(name, []).append([right, bool(said) and not right, not (right or said)])
    for name, row in rows.items():
        print("{:14}{} right, {} wrong with a warning, {} silently wrong".format(name, *np.sum(row, 0)))


def main():
    sections = {run.__name__: run for run in (decoders, levels, classification, patches, chemistry, scale, pictures)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="the folder of public files; adds the sections that read them")
    parser.add_argument("section", nargs="*", help=f"default: all of {', '.join(sections)}")
    options = parser.parse_args()
    if options.corpus:
        sections |= {run.__name__: partial(run, options.corpus) for run in (channels, five_channels, stretches)}
    if unknown := set(options.section) - set(sections):
        parser.error(f"unknown sections: {', '.join(unknown)}")
    for name in options.section or sections:
        print(f"\n{name}", flush=True)
        sections[name]()


if __name__ == "__main__":
    main()
