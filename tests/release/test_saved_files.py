"""The files in saved/ were written by the release. Each opens whole, and survives being saved again."""

import json

import numpy as np
import pytest

import collviz as cv
from tests.release.survey import CLUSTER, FIT, PROFILE, SWAPPED_FIT


@pytest.fixture(params=["as released", "saved again"])
def opened(request, tmp_path):
    def open_with(load, path):
        if request.param == "saved again":
            load(str(path)).save(path := tmp_path / path.name)
        return load(str(path))

    return open_with


def as_json(owner, keys):
    return json.loads(json.dumps({key: getattr(owner, key) for key in keys}))


def test_a_profile(opened):
    profile, written = opened(cv.profile, PROFILE), json.loads(PROFILE.read_bytes())
    facts = {key: written[key] for key in written.keys() - {"format", "version", "parameters"}}
    assert as_json(profile, facts) == facts
    assert [as_json(each, written["parameters"][0]) for each in profile.parameters] == written["parameters"]
    assert (profile.bytes, profile.frozen_bytes) == (4 * (8 * 64 + 2 * 64 + 64 * 4 + 4 + 3), 4 * 64)
    assert profile.unused == ["2.spare"]


def test_a_cluster(opened):
    cluster = opened(cv.get_network, CLUSTER)
    facts = {"name": "lab", "source": "us", "nodes": 12, "ranks_per_node": 4, "nics": 2, "nodes_per_leaf": 6}
    facts |= {"oversubscription": 2, "routing": "ecmp"}
    assert as_json(cluster, facts) == facts
    assert cluster.fabric == cv.Link(
        latency=3e-6, bandwidth=25e9, overhead=1e-6, reduction=1e-11, name="ours"
    )
    assert cluster.inside == cv.get_network("dgx-h100").inside


@pytest.mark.parametrize("path", [FIT, SWAPPED_FIT], ids=lambda path: path.stem)
def test_a_fit(opened, path, tmp_path):
    opened(cv.load_fit, path).save(tmp_path / "today.json")
    today, written = (json.loads(file.read_bytes()) for file in (tmp_path / "today.json", path))
    for key in ["name", "library", "ranks_per_node", "nics", "notes", "step_costs"]:
        assert today[key] == written[key], key
    for key in ["parameters", "samples", "health", "swapped"]:
        assert (today[key] or {}).items() >= (written[key] or {}).items(), key
    for run, released in zip(today["runs"], written["runs"], strict=True):
        del released["modelled"]
        assert run.items() >= released.items()


def test_a_fit_still_predicts_the_runs_that_it_was_fitted_to(opened):
    fit = opened(cv.load_fit, FIT)
    for run in json.loads(FIT.read_bytes())["runs"]:
        errors = fit.seconds("allreduce", run["bytes"], run["ranks"]) / np.array(run["seconds"]) - 1
        assert np.median(abs(errors)) < 0.06
