import numpy as np
import pytest

from collviz import InputError
from collviz.basics import units
from collviz.basics.files import read_text, replacing


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (units.parse_size, "25MiB", 25 * 2**20),
        (units.parse_size, " 25 MB ", 25_000_000),
        (units.parse_size, "25\xa0mb", 25_000_000),
        (units.parse_size, "128M", 2**27),
        (units.parse_size, "1,048,576 bytes", 2**20),
        (units.parse_size, "1e3", 1000),
        (units.parse_size, ".5KiB", 512),
        (units.parse_size, np.int64(7), 7),
        (units.parse_time, "2us", 2e-6),
        (units.parse_time, "2 µs", 2e-6),
        (units.parse_time, "3 milliseconds", 3e-3),
        (units.parse_bandwidth, "400Gb/s", 50e9),
        (units.parse_bandwidth, "400 Gbps", 50e9),
        (units.parse_bandwidth, "400 Gbit/s", 50e9),
        (units.parse_bandwidth, "50GB/s", 50e9),
        (units.parse_bandwidth, "1 GiB/s", 2**30),
    ],
)
def test_quantities(parse, text, value):
    assert parse(text) == pytest.approx(value)


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *[
            (units.parse_size, bad)
            for bad in ["", "MB", "-1", "1,5 MB", "2us", "1e999", True, None, float("nan")]
        ],
        (units.parse_time, "2 GB"),
        (units.parse_bandwidth, "100G"),
        (units.parse_bandwidth, 0),
        (units.element_count, 1001),
    ],
)
def test_bad_quantities(parse, text):
    with pytest.raises(InputError):
        parse(text)


def test_formats_never_show_a_thousand_of_a_smaller_unit():
    assert [units.format_time(t) for t in (0, 2.5e-6, 0.99999e-3, 1234)] == [
        "0 s",
        "2.5 µs",
        "1 ms",
        "1,234 s",
    ]
    assert [units.format_size(n) for n in (1000, 2**20 - 1, 25 * 2**20)] == ["1,000 B", "1 MiB", "25 MiB"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "f").write_bytes("2 µs\r\nnext\r\n".encode(encoding))
    assert read_text(tmp_path / "f", max_bytes=100) == "2 µs\nnext\n"


def test_an_interrupted_write_spoils_nothing(tmp_path):
    (tmp_path / "f").write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(tmp_path / "f") as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("f", "old")]
