"""Narration. Tones stand in for speech, so that each sentence can be found again in the MP4."""

import json
import re
import shutil
import sys
import wave
from itertools import pairwise

import av
import numpy as np
import pytest

import collviz as cv
from collviz.basics.units import format_time
from collviz.views.film.narrating import narrated_shots
from collviz.views.film.shots import Shot, cues
from collviz.views.storyboard.shapes import Label
from collviz.views.storyboard.subject import Subject
from collviz.views.storyboard.view import View
from collviz.views.voice import neural
from collviz.views.voice.pronouncing import pronounced
from collviz.views.voice.recordings import Recordings, write_script
from collviz.views.voice.sound import RATE
from collviz.views.voice.timing import paced
from tests.films.videos import captions, chapters, decode, sound
from tests.support import needs
from tests.support.cli import collviz
from tests.views.wrong_algorithms import all_send_first

RING, SMALL = "allreduce/ring", ["--quality", "144p1"]
TIMED = {"size": "1MiB", "network": "roce-100g"}
# A tone of 2 ms for each phoneme.
STAND_IN = """
<ir_version: 8, opset_import: ["" : 17]>
voice (int64[1, n] input, int64[1] input_lengths, float[3] scales) => (float[m] output)
<int64 zero = {0}, int64 one = {1}, int64 each = {32}, float pitch = {0.2}> {
    count = Size(input)
    samples = Mul(count, each)
    ticks = Range(zero, samples, one)
    times = Cast<to = 1>(ticks)
    angles = Mul(times, pitch)
    output = Sin(angles)
}
"""


def record(path, seconds=0.5, pitch=440, loudness=9000):
    """In stereo at 8 kHz, with a second of silence at each end."""
    tone = np.pad(loudness * np.sin(2 * np.pi * pitch * np.arange(int(seconds * 8000)) / 8000), 8000)
    with wave.open(str(path), "wb") as file:
        file.setparams((2, 2, 8000, 0, "NONE", ""))
        file.writeframes(tone.repeat(2).astype("<i2").tobytes())


def lines(script):
    return re.findall(r"^\[(\S+)\] (.+)", script.read_text(encoding="utf-8"), re.MULTILINE)


def saying(*sentences):
    return [Shot(lambda _: [], 0, 1, sentence, "A scene") for sentence in sentences]


def told(what, ranks=4, view=None, **options):
    shots = narrated_shots(Subject(what, ranks, **options).story, view or View())
    return shots, " ".join(words for *_, words in cues(shots))


@pytest.fixture(scope="module")
def stand_in(tmp_path_factory):
    onnx = pytest.importorskip("onnx")
    phonemes = pytest.importorskip("piper.phoneme_ids").DEFAULT_PHONEME_ID_MAP
    folder = tmp_path_factory.mktemp("voice")
    onnx.save(onnx.parser.parse_model(STAND_IN), folder / "tone.onnx")
    config = {"audio": {"sample_rate": 16000}, "espeak": {"voice": "en"}, "phoneme_id_map": phonemes}
    (folder / "tone.onnx.json").write_text(json.dumps(config | {"num_symbols": 256, "num_speakers": 1}))
    return folder


@pytest.fixture
def hub(stand_in, monkeypatch):
    """Serves the stand-in under any name, and lists what was fetched."""
    client, fetched = pytest.importorskip("huggingface_hub"), []

    def local(file):
        return str(stand_in / f"tone.{file.partition('.')[2]}")

    def download(repository, file):
        fetched.append((repository, file))
        return local(file)

    monkeypatch.setattr(client, "hf_hub_download", download)
    monkeypatch.setattr(
        client, "try_to_load_from_cache", lambda *key: local(key[1]) if key in fetched else None
    )
    return fetched


@pytest.mark.parametrize(
    ("caption", "words"),
    [
        (
            "1 s, 1.5 ms or 3 µs at 50 GB/s.",
            "1 second, 1.5 milliseconds or 3 microseconds at 50 gigabytes per second.",
        ),
        (
            "A 25 MiB bucket, each 4 KiB, at 400 Gb/s",
            "A 25 mebibyte bucket, each 4 kibibytes, at 400 gigabits per second",
        ),
        ("1,024 GiB, 2.5× or 30%", "1,024 ghibibytes, 2.5 times or 30 percent"),
        ("2(p−1)α", "2 times, p minus 1, times alpha"),
        ("2(p-1)/p nβ", "2 times, p minus 1, over p times n beta"),
        ("NCCL's allreduce on RoCE (modelled).", "nickel's all-reduce on rocky, modelled."),
        ("ZeRO, 1F1B and Llama 70B on 8 B", "zero, one F one B and Llama 70-B on 8 bytes"),
        ("NVIDIA's LL128 on NVLink", "envidia's L-L one twenty-eight on N-V link"),
        ("Give us 2 steps, and rank 1 sends.", "Give us 2 steps, and rank 1 sends."),
        ("✗ my_ring [[zzz]] 🙂\x07", "my ring zzz"),
    ],
)
def test_units_symbols_and_names_become_words(caption, words):
    assert pronounced(caption) == words


def test_speech_sets_the_pace_but_never_hurries_a_movement_or_a_pause():
    draw = saying("")[0].draw
    shots = [Shot(draw, 2, 1, "long"), Shot(draw, 4, 0), Shot(draw, 0, 9, "short"), Shot(draw, 6, 1, "quick")]
    speech = {
        words: np.zeros(seconds * RATE) for words, seconds in {"long": 10, "short": 1, "quick": 1}.items()
    }
    long, pause, short, quick = paced(shots, speech)
    assert long.moving == 3 and 10 < long.moving + long.resting < 11
    assert pause == shots[1] and 1 < short.resting < 2 and quick.moving == 6


def test_recordings_set_the_pace_and_play_under_their_own_subtitles(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "piper", None)
    script = lines(cv.export(RING, tmp_path / "take.txt", ranks=2))
    for place, (name, _) in enumerate(script):
        record(tmp_path / f"{name}.WAV", seconds=1 + 3 * (place == 1), pitch=300 + 100 * place)
    path = cv.export(RING, tmp_path / "a.mp4", ranks=2, voice=tmp_path, quality="144p1", renderer="pyav")
    (samples, rate), subtitles = sound(path), captions(tmp_path / "a.srt")
    assert [words for *_, words in subtitles] == [words for _, words in script]
    assert len(samples) / rate == pytest.approx(len(decode(path).frames), abs=0.1)
    for place, (start, end, _) in enumerate(subtitles):
        heard = samples[round(start * rate) : round(end * rate)]
        loud = np.flatnonzero(np.abs(heard) > 0.05) / rate
        assert loud[0] < 0.4 and loud[-1] - loud[0] == pytest.approx(1 + 3 * (place == 1), abs=0.05)
        assert np.abs(np.fft.rfft(heard)).argmax() / (end - start) == pytest.approx(300 + 100 * place, abs=3)
    assert 4.3 < subtitles[1][1] - subtitles[1][0] < 5


def test_a_changed_sentence_never_gets_an_old_recording(tmp_path):
    script = tmp_path / "a.txt"
    write_script(saying("First.", "It takes 5 µs."), script)
    assert "say: It takes 5 microseconds." in script.read_text(encoding="utf-8")
    record(tmp_path / "a-01.wav"), record(tmp_path / "a-02.wav")
    now = ["New.", "First.", "It takes 6 µs."]
    with pytest.raises(cv.InputError, match=r"out of date(.|\n)*2 sentences:\n  New.\n  It takes 6"):
        Recordings(tmp_path, "a")(now)
    write_script(saying(*now), script)
    assert [name for name, _ in lines(script)] == ["a-03", "a-01", "a-04"]
    script.write_bytes(script.read_text(encoding="utf-8").replace("\n", " \r\n").encode("utf-16"))
    with pytest.raises(cv.InputError, match=r"lacks 2 recordings:\n  \[a-03\] New.\n  \[a-04\]"):
        Recordings(tmp_path, "a")(now)
    script.unlink()
    write_script(saying("Other."), script)
    assert lines(script) == [("a-03", "Other.")]


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.write_text("words"), "Cannot read .*a-01.wav as sound"),
        (lambda path: path.write_bytes(b""), "Cannot read .*a-01.wav as sound"),
        (lambda path: record(path, loudness=0), "a-01.wav is silent"),
        (lambda path: record(path, seconds=121), "longer than 120 s"),
        (lambda path: shutil.copy(path, path.with_suffix(".mp3")), "both recordings of a-01"),
        (lambda path: path.with_name("a.txt").unlink(), "neither a Piper voice .* nor a script"),
    ],
)
def test_a_bad_recording_is_named(tmp_path, spoil, message):
    write_script(saying("First."), tmp_path / "a.txt")
    record(tmp_path / "a-01.wav")
    spoil(tmp_path / "a-01.wav")
    with pytest.raises(cv.InputError, match=message):
        Recordings(tmp_path, "a")(["First."])


def test_a_film_is_narrated_by_the_default_voice(tmp_path, monkeypatch, hub):
    needs.manim()
    monkeypatch.chdir(tmp_path)
    assert collviz("film", "inference", "--script", "-o", "words").status == 0 and not hub
    result = collviz("film", "--voice", "inference", *SMALL, "--theme", "light")
    assert result.status == 0 and "Downloading" in result.err
    assert hub[-1] == ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    path = tmp_path / "films/inference.mp4"
    film, (samples, rate), subtitles = decode(path), sound(path), captions(path.with_suffix(".srt"))
    assert [words for *_, words in subtitles] == [
        words for _, words in lines(tmp_path / "words/inference.txt")
    ]
    assert all(np.abs(samples[round(start * rate) :][: rate // 2]).max() > 0.05 for start, *_ in subtitles)
    assert (
        len(film.frames) == round(subtitles[-1][1]) and film.changes > 20 and film.frames[0, 0, 0].min() > 250
    )
    assert chapters(path)[-1][2] == "To remember" and len(chapters(path)) > 3


def test_a_wrong_algorithm_is_narrated_and_each_sentence_is_made_once(tmp_path, monkeypatch, hub, stand_in):
    monkeypatch.chdir(tmp_path)
    made, synthesise = [], neural.NeuralVoice._synthesise
    monkeypatch.setattr(
        neural.NeuralVoice, "_synthesise", lambda *given: made.append(given[1]) or synthesise(*given)
    )
    wrong = f"{needs.ROOT}/tests/views/wrong_algorithms.py:all_send_first"
    assert collviz("export", wrong, "-p", 2, *SMALL, "--voice").status == 1
    assert len(made) == len(captions(tmp_path / "all_send_first.srt")) and len(hub) == 2
    assert [title for *_, title in chapters(tmp_path / "all_send_first.mp4")] == ["The start", "The mistake"]
    made.clear()
    assert collviz("export", wrong, "-p", 3, *SMALL, "--voice", stand_in).status == 1
    assert len(made) == 2 and "3 ranks" in made[0] and "rank 2 waits" in made[1]
    assert neural.downloaded("en_US-ljspeech-medium").exists() and len(hub) == 2


def test_a_voice_that_cannot_be_had_says_why_and_a_silent_video_needs_none(
    tmp_path, monkeypatch, hub, stand_in
):
    def export(voice):
        return cv.export(RING, tmp_path / "a.mp4", ranks=2, voice=voice, quality="144p1")

    def offline(*_):
        raise ConnectionError

    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(cv.RunError, match="Could not download the voice en_GB-cori-high"):
        export("en_GB-cori-high")
    (tmp_path / "half.onnx").write_bytes(b"cut short")
    with pytest.raises(cv.InputError, match=r"Cannot read .*half.onnx.json"):
        export(tmp_path)
    shutil.copy(stand_in / "tone.onnx.json", tmp_path / "half.onnx.json")
    with pytest.raises(cv.InputError, match="not a Piper voice"):
        export(tmp_path / "half.onnx")
    monkeypatch.setitem(sys.modules, "piper", None)
    with pytest.raises(cv.InputError, match="pip install piper-tts"):
        export(True)
    with av.open(str(export(False))) as file:
        assert not file.streams.audio


def test_a_long_ring_is_told_in_a_few_true_sentences():
    shots, words = told(RING, 16)
    assert len(shots) < 13 and words.count("That happens 14 more times") == 2
    assert "30 steps and 480 messages" in words and "16 of 256 chunks finished" in words


@pytest.mark.parametrize("clock", [False, True])
@pytest.mark.parametrize("name", [RING, "allreduce/rabenseifner", "broadcast/pipelined_chain"])
def test_the_narrated_pictures_run_from_first_to_last_without_a_jump(name, clock):
    shots, words = told(name, 6, View(clock=clock), **TIMED)
    assert all(before.draw(1) == after.draw(0) for before, after in pairwise(shots))
    seconds = cv.simulate(name, ranks=6, **TIMED).seconds
    assert f"a modelled time of {format_time(seconds)}" in words and len(shots) < 22


@cv.algorithm("allreduce")
def adds_twice(comm, data):
    for _ in range(5):
        with comm.step():
            comm.send(data, to=comm.rank ^ 1)
            comm.recv(data, source=comm.rank ^ 1, reduce=True)


def test_narration_stops_at_the_mistake():
    shots, words = told(adds_twice, 2, **TIMED)
    assert "In step 2" in words and "proves" not in words and "step 5" not in words
    assert any(isinstance(s, Label) and s.text.startswith("Step 2") for s in shots[-1].draw(1))
    words = told(all_send_first, 12)[1]
    assert words.count(" waits for rank") == 3 and "rank 11 waits for rank 0" in words


@cv.algorithm("allreduce")
def overwrites(comm, data):
    with comm.step():
        comm.send(data, to=comm.rank ^ 1)
        comm.recv(data, source=comm.rank ^ 1)


def test_a_corrected_line_is_shown_and_not_read_out():
    shots, words = told(overwrites, 2)
    assert "The corrected line is shown below." in words and "comm.recv" not in words
    assert any(isinstance(s, Label) and "comm.recv(" in s.text for s in shots[-1].draw(1))


def test_a_race_is_called_in_the_order_of_the_finish():
    entrants = {"server": "allreduce/parameter_server", "mine": adds_twice, "ring": RING}
    words = told(entrants, **TIMED)[1]
    assert words.index("ring finishes") < words.index("server finishes")
    assert "mine stops, but is wrong" in words and "mine finishes" not in words
