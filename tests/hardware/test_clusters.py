"""Links, clusters, presets and their files."""

import pytest

import collviz as cv
from collviz.measurements.logs.samples import sample_log

FILE = """\
name = "Ünïversity $lab"
nodes = 16
ranks_per_node = 4
nics = 2
oversubscription = "3:1"
routing = "ecmp"
inside = "nvlink3"

[fabric]
latency = "3µs"
bandwidth = "200Gb/s"
"""


def test_bits_and_directions():
    presets = cv.networks()
    assert presets["infiniband-ndr"].line_rate == 400e9 / 8
    assert presets["nvlink4"].line_rate == 900e9 / 2
    assert cv.Link(latency="2us", bandwidth="400Gb/s") == cv.Link(latency=2e-6, bandwidth=50e9)


@pytest.mark.parametrize("link", cv.networks().links.values(), ids=lambda link: link.name)
def test_every_figure_is_measured_or_assumed(link):
    assert 0.7 * link.line_rate < link.bandwidth <= link.line_rate
    for source in link.report().figures["sources"].values():
        assert source.startswith(("Measured", "Assumed"))


def test_names_as_people_write_them():
    assert cv.get_network("InfiniBand NDR") == cv.get_network("ib_ndr") == cv.get_network("infiniband-ndr")
    with pytest.raises(cv.InputError, match="Did you mean 'infiniband-hdr'"):
        cv.get_network("infinband-hdr")


def test_nodes_spread_the_ranks_and_idle_gpus_leave_their_nics_idle():
    cluster = cv.get_network("dgx-h100", ranks=8, nodes=4)
    assert (cluster.ranks_per_node, cluster.nics) == (2, 2)
    assert cv.get_network("dgx-h100", ranks_per_node=1, nics=8).nics == 8
    assert cv.get_network("aws-p4d", ranks_per_node=6).nics == 4


def test_what_a_link_alone_assumes_is_stated():
    text = cv.get_network("roce-100g", ranks=16, nodes=2).describe(16)
    assert "2 nodes of 8 ranks on nvlink4" in text
    assert "1 NIC on roce-100g" in text
    assert cv.get_network("nvlink4", ranks=8).describe(8).startswith("one node of 8 ranks")


def test_figures_replace_only_the_link_between_nodes():
    pod, changed = cv.get_network("dgx-h100"), cv.get_network("dgx-h100", latency="9us")
    assert (changed.fabric.latency, changed.fabric.bandwidth) == (9e-6, pod.fabric.bandwidth)
    assert changed.inside == pod.inside
    assert changed.fabric.datasheet is None


@pytest.mark.parametrize(
    ("network", "options", "cause"),
    [
        (None, {"latency": "1us"}, "both a latency and a bandwidth"),
        ("dgx-h100", {"ranks": 64, "nodes": 2}, "fill 8 nodes, not 2"),
        ("nvlink4", {"ranks": 16, "nodes": 2}, "inside one node"),
        ("tcp-10g", {"oversubscription": "1:2"}, "ratio from 1"),
        ("tcp-10g", {"oversubscription": float("nan")}, "ratio from 1"),
        ("tcp-10g", {"routing": "ecpm"}, "Did you mean 'ecmp'"),
        ("tcp-10g", {"nics": 0}, "at least 1"),
        ("tcp-10g", {"bandwidth": 1e-320}, "must be from"),
        (7, {}, "not int"),
        ("missing.toml", {}, "Cannot read missing.toml"),
    ],
)
def test_bad_networks(network, options, cause):
    with pytest.raises(cv.InputError, match=cause):
        cv.get_network(network, **options)


@pytest.mark.parametrize(
    "saved",
    [
        FILE.encode(),
        FILE.replace("\n", "\r\n").encode("utf-8-sig"),
        FILE.encode("utf-16"),
        FILE.replace("16", '"16"').replace("ecmp", "ECMP").encode(),
        f"```toml\n{FILE}```\n".replace('"ecmp"', "“ecmp”").encode(),
    ],
)
def test_a_file_however_it_was_saved(tmp_path, saved):
    (tmp_path / "lab.toml").write_bytes(saved)
    assert cv.get_network(tmp_path / "lab.toml") == cv.Cluster(
        name="Ünïversity $lab",
        fabric=cv.Link(latency=3e-6, bandwidth=25e9),
        inside="nvlink3",
        nodes=16,
        ranks_per_node=4,
        nics=2,
        oversubscription=3,
        routing="ecmp",
    )


@pytest.mark.parametrize("name", ["dgx-h200", "gb200-nvl72", "tcp-10g", "nvlink4"])
@pytest.mark.parametrize("changes", [{}, {"latency": 0}])
def test_saving_and_reading_again(tmp_path, name, changes):
    cluster = cv.get_network(name, **changes)
    cluster.save(tmp_path / "saved.toml")
    assert cv.get_network(tmp_path / "saved.toml") == cluster


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("version = 3\n" + FILE, "version 3.*Upgrade"),
        (FILE.replace("nics", "nicks"), "Did you mean 'nics'"),
        (FILE.replace('"3µs"', "3µs"), "not valid TOML.*line 10"),
        (FILE + "nodes_per_leaf = 4", "above the first"),
        (FILE.replace('latency = "3µs"', ""), 'in "fabric": Give its latency'),
        (FILE.replace('inside = "nvlink3"', ""), "link between them"),
        (FILE.replace("nodes = 16", "nodes = 1"), "too few for 8 ranks"),
        (FILE.replace("nics = 2", "nics = true"), '"nics" must be a whole number'),
        (FILE + 'kind = "infiniband"', '"fabric.kind" must be'),
        ('gpu = "h10"\n' + FILE, "bad.toml: .*Did you mean 'h100'"),
        ("", "link between nodes"),
    ],
)
def test_bad_files(tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text, encoding="utf-8")
    with pytest.raises(cv.InputError, match=cause):
        cv.get_network(tmp_path / "bad.toml", ranks=8)


def test_a_fit_is_a_network_whose_fabric_can_be_swapped(tmp_path):
    fit = cv.fit(sample_log("h100-infiniband-2"))
    fit.save(tmp_path / "fit.json")
    case = {"nodes": 4, "size": 2**30}
    fitted = cv.estimate("allreduce", network=tmp_path / "fit.json", **case).seconds
    assert fitted == pytest.approx(float(fit.seconds("allreduce", 2**30, 32, 4)))
    assert cv.estimate("allreduce", network=fit, fabric="tcp-10g", **case).seconds > 5 * fitted
    rings = [cv.simulate("allreduce/ring", network=fit, fabric=link, **case) for link in (None, "tcp-10g")]
    assert rings[1].seconds > 5 * rings[0].seconds


def test_cards_keep_a_name_as_text():
    link = cv.Link(latency=0, bandwidth=1, name=r"<b>$\x$")
    for shown in (link, cv.Cluster(fabric=link, name="<b>x", ranks_per_node=2)):
        assert "<b>" not in shown._repr_html_()
    assert "17.8 µs" in cv.networks()._repr_html_()
