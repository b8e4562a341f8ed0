import pytest

import collviz as cv


def test_each_scheme_does_its_job():
    result = cv.incast()
    port = result.port
    assert result["lossy"].dropped == pytest.approx(7 * port.rate * 4e-3 - port.buffer, rel=0.01)
    assert [result[scheme].dropped for scheme in ("pfc", "pfc+ecn", "credits")] == [0, 0, 0]
    assert result["pfc"].blocked == pytest.approx(7 / 8, abs=0.02)
    assert result["pfc+ecn"].blocked < 0.1
    assert result["pfc+ecn"].utilisation > 0.85
    assert port.kmin < result["pfc+ecn"].delay * port.rate < port.kmax
    assert "teaching model" in result._repr_html_()


@pytest.mark.parametrize(("share", "drops"), [(0.9, True), (1.1, False)])
def test_pfc_needs_a_round_trip_of_headroom_and_credits_do_not(share, drops):
    result = cv.incast(senders=16, round_trip="10us", headroom=share * 15 * 25e9 / 8 * 10e-6)
    assert (result["pfc"].dropped > 0) == drops
    assert result["credits"].dropped == 0


def test_ecn_set_above_the_pause_never_acts():
    result = cv.incast(kmin="1MB", kmax="2MB")
    assert result["pfc+ecn"].blocked == result["pfc"].blocked


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"senders": 1}, "at least 2"),
        ({"headroom": "2MB"}, "leaves nothing"),
        ({"kmin": "500kB"}, "less than kmax"),
    ],
)
def test_bad_settings(options, cause):
    with pytest.raises(cv.InputError, match=cause):
        cv.incast(**options)
