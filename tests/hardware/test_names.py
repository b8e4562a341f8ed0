"""A name is a label. What a link or a cluster can do stands in its fields."""

from dataclasses import replace

import pytest

import collviz as cv

# As the first release saved them.
VERSION_1 = """\
version = 1
name = "lab"
ranks_per_node = 8
nics = 1
oversubscription = 1.0
routing = "adaptive"

[fabric]
name = "tcp-25g, adjusted"
latency = 9e-06
bandwidth = 3000000000.0
overhead = 2e-06
reduction = 5e-13
in_node = false
in_switch = false

[inside]
name = "{}"
latency = 2e-06
bandwidth = 20000000000.0
overhead = 0.0
reduction = 0.0
in_node = true
in_switch = false
"""


def times(cluster):
    found = []
    for ranks in (4, 16):
        case = {"ranks": ranks, "network": cluster}
        found.append(cv.simulate("allreduce/hierarchical", size="1MiB", **case).seconds)
        for algorithm in ("allreduce", "allreduce/sharp", "allreduce/nvls"):
            try:
                found += cv.estimate(algorithm, size=["8KiB", "1GiB"], **case).seconds.tolist()
            except cv.Unsupported:
                found.append(None)
        found += cv.estimate("allreduce", size=["8KiB", "1GiB"], library="nccl", **case).seconds.tolist()
    served = cv.estimate_inference("llama-3-8b", ranks=8, network=cluster).report().figures
    return found + [
        each["seconds"] for phase in ("prefill", "decode") for each in served[phase]["strategies"]
    ]


@pytest.mark.parametrize("preset", ["dgx-a100", "aws-p5", "l40s", "gb200-nvl72"])
@pytest.mark.parametrize("name", ["", "pcie4", "nvlink3", "tcp-10g"])
def test_renaming_and_saving_change_no_time(tmp_path, preset, name):
    cluster = cv.get_network(preset)
    links = {key: replace(getattr(cluster, key), name=name) for key in ("inside", "fabric")}
    renamed = replace(cluster, name=name, **links)
    renamed.save(tmp_path / "renamed.toml")
    assert times(renamed) == times(tmp_path / "renamed.toml") == times(cluster)


@pytest.mark.parametrize(
    ("name", "nvlink", "gpu"),
    [
        ("pcie-riser", False, None),
        ("pcie4, adjusted", False, "a100-pcie"),
        ("nvlink3, adjusted", True, "a100"),
        ("mine", True, None),
    ],
)
def test_what_a_name_implied_in_version_1_becomes_a_field(tmp_path, name, nvlink, gpu):
    path = tmp_path / "lab.toml"
    path.write_text(VERSION_1.format(name))
    cluster = cv.get_network(path)
    assert (cluster.inside.is_nvlink, cluster.gpu and cluster.gpu.name) == (nvlink, gpu)
    assert cluster.fabric == cv.Link(
        name="tcp-25g, adjusted", kind="tcp", latency=9e-6, bandwidth=3e9, overhead=2e-6, reduction=5e-13
    )
    cluster.save(path)
    assert cv.get_network(path) == cluster


def test_in_version_2_a_name_implies_nothing(tmp_path):
    (tmp_path / "lab.toml").write_text(VERSION_1.format("pcie4").replace("version = 1", "version = 2"))
    cluster = cv.get_network(tmp_path / "lab.toml")
    assert (cluster.inside.kind, cluster.fabric.kind, cluster.gpu) == ("", "", None)


@pytest.mark.parametrize(
    ("network", "options", "gpu"),
    [
        ("dgx-h200", {}, "h200"),
        ("h200", {"inside": "nvlink4", "fabric": "roce-400g", "latency": "9us"}, "h200"),
        ("dgx-h100", {"inside": "pcie5"}, "h100-pcie"),
        ("nvlink3", {"bandwidth": "100GB/s"}, "a100"),
        ("roce-100g", {"ranks_per_node": 8}, "h100"),
        ("roce-100g", {}, None),
        *((name, {}, name) for name in ["b300", "l40s", "a100-40gb"]),
    ],
)
def test_the_gpu_of_a_network(network, options, gpu):
    found = cv.get_network(network, **options).gpu
    assert (found and found.name) == gpu


def test_a_textbook_algorithm_on_gpus_points_to_nccl():
    on_gpus, bare = (
        cv.simulate("allgather/ring", ranks=4, size=64, network=each) for each in ("dgx-h100", "roce")
    )
    assert "collviz simulate allgather --library nccl" in str(on_gpus)
    assert "NCCL" not in str(bare)
