"""explain_many on a real local cluster, through joblib's Dask backend."""

import os
import signal

import joblib
import pytest
from distributed import Client, LocalCluster

import anchors_widget as aw


class Witness:
    """A model that notes each process that unpacks it, and can kill one worker midway."""

    def __init__(self, folder, kills):
        self.folder, self.kills, self.home, self.calls = folder, kills, os.getpid(), 0

    def __setstate__(self, state):
        vars(self).update(state, calls=0)
        with (self.folder / "unpacked").open("a") as log:
            print(os.getpid(), file=log)

    def __call__(self, rows):
        self.calls += 1
        if self.kills and os.getpid() != self.home and self.calls == 8:
            try:
                (self.folder / "killed").touch(exist_ok=False)
                os.kill(os.getpid(), signal.SIGKILL)
            except FileExistsError:
                pass
        return (rows["credit_score"] > 640) & (rows["debt_to_income"] < 0.4)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as connected:
        yield connected


@pytest.mark.slow
def test_each_worker_gets_the_model_and_data_once(client, loans, tmp_path):
    explainer = aw.TabularExplainer(Witness(tmp_path, kills=False), loans)
    with joblib.parallel_config(backend="dask"):
        anchors = explainer.explain_many(loans[:64])
    assert anchors == explainer.explain_many(loans[:64])
    workers = (tmp_path / "unpacked").read_text().split()
    assert len(workers) == len(set(workers)) == 2
    scattered = client.get_events("all")
    assert sum(event["count"] for _, event in scattered if event["action"] == "scatter") == 1


@pytest.mark.slow
def test_a_worker_killed_midway_loses_nothing(client, loans, tmp_path):
    explainer = aw.TabularExplainer(Witness(tmp_path, kills=True), loans)
    with joblib.parallel_config(backend="dask"):
        anchors = explainer.explain_many(loans[:64], n_jobs=-1)
    assert (tmp_path / "killed").exists()
    assert not anchors.failures
    assert anchors == explainer.explain_many(loans[:64])
