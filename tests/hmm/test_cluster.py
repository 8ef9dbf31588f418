"""A real Dask cluster on loopback: a scheduler, and workers in processes of their own."""

import json
import queue
import socket
import subprocess
import sys
import time
import warnings

import numpy as np
import pytest
from distributed import Client, LocalCluster

import crnlang
from crnlang import hmm
from crnlang.diagnostics import CrnWarning
from crnlang.simulation import parallel
from crnlang.simulation.parallel import parallel_map

DIMERS = "A @i 300; 2A <=> B [0.01, 1]"
TRUTH = hmm.HMM([0.5, 0.5], [[0.9, 0.1], [0.2, 0.8]], [[0.7, 0.2, 0.1], [0.1, 0.3, 0.6]])
START = hmm.HMM([0.6, 0.4], [[0.6, 0.4], [0.3, 0.7]], [[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]])
SEQUENCES = [hmm.sample(TRUTH, length, seed=length)[0][0] for length in (40, 1, 55, 30, 62, 2, 47)] + [[0] * 90]


class Cluster:
    def __init__(self, client):
        self.client, self.address, self.processes = client, client.scheduler.address, {}

    def scale(self, count):
        while sum(process.poll() is None for process in self.processes.values()) < count:
            name = f"worker-{len(self.processes)}"
            options = ["--host", "127.0.0.1", "--nthreads", "1", "--no-nanny", "--no-dashboard", "--name", name]
            command = [sys.executable, "-m", "distributed.cli.dask_worker", self.address, *options]
            self.processes[name] = subprocess.Popen(command, stderr=subprocess.DEVNULL)
        self.client.wait_for_workers(count, timeout=120)

    def kill_the_busiest(self):
        """With no warning, so that whatever it held is lost."""
        held = self.client.run(lambda dask_worker: (len(dask_worker.state.tasks), dask_worker.name))
        tasks, name = max(held.values())
        assert tasks > 0
        self.processes[name].kill()
        self.processes[name].wait()

    def kill_all(self):
        for process in self.processes.values():
            process.kill()
            process.wait()

    def alive(self):
        return len(self.client.nthreads())


@pytest.fixture(scope="module")
def cluster():
    local = LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp://", dashboard_address=None, scheduler_port=0)
    with local, Client(local, set_as_default=False) as client:
        cluster = Cluster(client)
        try:
            cluster.scale(2)
            yield cluster
        finally:
            cluster.kill_all()


def test_results_come_in_order_and_errors_keep_their_place(cluster):
    for where in ({"workers": 1}, {"workers": 3}, {"scheduler": cluster.address}):
        assert list(parallel_map(lambda n: n * n, range(9), **where)) == [n * n for n in range(9)]
        with pytest.raises(crnlang.CrnError, match="network:1:6: error"):
            list(parallel_map(crnlang.loads, ["A -> B", "A -> ->"], **where))


def test_the_command_line_gives_the_same_table(cluster, cli, tmp_path):
    (tmp_path / "dimers.crn").write_text(DIMERS)
    call = "simulate", tmp_path / "dimers.crn", "--until", 1, "--stochastic", "--runs", 10, "--seed", 3
    there, here = cli(*call, "--scheduler", cluster.address), cli(*call, "--workers", 1)
    assert there == here and here.status == 0


def test_a_fault_in_a_run_is_placed_in_the_file(cluster):
    network = crnlang.loads("-> X\n-> Y [rate = 2.5 - X]")
    with pytest.raises(crnlang.CrnError, match=r"network:2:1: error: the rate is negative"):
        crnlang.simulate(network, 100, stochastic=True, runs=2, seed=1, scheduler=cluster.address)


@pytest.mark.parametrize("wiring", ["paper", "leaderless"])
@pytest.mark.parametrize(("learn_pi", "pseudocount"), [(False, 0), (True, 0), (True, 0.5)])
def test_federated_bw2_is_the_classical_algorithm(cluster, wiring, learn_pi, pseudocount):
    options = {"iterations": 4, "learn_pi": learn_pi, "pseudocount": pseudocount}
    federated = hmm.learn(SEQUENCES, START, "bw2", wiring, scheduler=cluster.address, **options)
    classical = hmm.learn(SEQUENCES, START, "classical", **options)
    np.testing.assert_allclose(federated.history.parameters, classical.history.parameters, rtol=1e-11)


def test_federated_bw2_stops_where_concentrations_cannot_follow(cluster):
    start = hmm.HMM([1, 0], np.eye(2), [[0.99, 0.01], [0.99, 0.01]])
    sequences = [[1] * 1500 + [0] * 3000] * 2
    fit = hmm.learn(sequences, start, "bw2", scheduler=cluster.address)
    assert (fit.status, fit.clock) == ("stopped", 1) and "cannot represent" in fit.reason
    np.testing.assert_allclose(fit.model.psi[0], [2 / 3, 1 / 3])


def test_restarts_run_there_too(cluster, cli):
    call = "bw", "learn", "example-2", "--hidden", 2, "--method", "classical", "--restarts", 3, "--json"
    assert json.loads(cli(*call, "--scheduler", cluster.address).out) == json.loads(cli(*call).out)


def test_an_ensemble_survives_a_lost_worker(cluster):
    cluster.scale(2)
    network, options = crnlang.loads(DIMERS), {"until": 1000, "stochastic": True, "runs": 128, "seed": 5}
    reached = []

    def progress(t):
        reached.append(t)
        if len(reached) == 3:
            cluster.kill_the_busiest()

    there = crnlang.simulate(network, scheduler=cluster.address, progress=progress, **options)
    assert cluster.alive() == 1
    assert np.array_equal(there["A"], crnlang.simulate(network, **options)["A"])


def test_federated_bw2_survives_a_lost_worker(cluster):
    cluster.scale(2)

    def progress(start, iteration, log_likelihood):
        if iteration == 4:
            cluster.kill_the_busiest()

    def history(**options):
        return hmm.learn(SEQUENCES, START, "bw2", iterations=8, **options).history.parameters

    interrupted = history(scheduler=cluster.address, progress=progress)
    assert cluster.alive() == 1
    assert np.array_equal(interrupted, history(scheduler=cluster.address))
    np.testing.assert_allclose(interrupted, history(), rtol=1e-11)


@pytest.mark.filterwarnings("ignore:Port")
def test_a_run_says_when_it_waits_for_workers(monkeypatch):
    """At the start, and again when the only worker has gone. Each time it goes on once a worker comes."""
    monkeypatch.setattr("crnlang.simulation.parallel._WATCH_SECONDS", 0.05)
    local = LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp://", dashboard_address=None, scheduler_port=0)
    with local, Client(local, set_as_default=False) as client, warnings.catch_warnings():
        cluster, said = Cluster(client), queue.Queue()
        warnings.simplefilter("ignore")
        warnings.simplefilter("always", CrnWarning)
        warnings.showwarning = lambda message, *_: said.put(str(message))
        try:
            with parallel.cluster(cluster.address) as ours:
                assert "has no workers" in said.get_nowait()
                cluster.scale(1)
                assert ours.submit(time.sleep, 0.5).result() is None and said.empty()
                cluster.kill_all()
                assert "has no workers" in said.get(timeout=60)
        finally:
            cluster.kill_all()


def test_no_scheduler_at_the_address(monkeypatch):
    monkeypatch.setattr("crnlang.simulation.parallel._CONNECT_SECONDS", 0.2)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{unused.getsockname()[1]}", "nonsense://"):
            with pytest.raises(crnlang.CrnError, match="no Dask scheduler answers"):
                list(parallel_map(abs, [1], scheduler=address))
