"""Several datasets, appending, trials, failures, the gate, and nothing lost on the way."""

import json
import shutil

import numpy as np
import pytest
from support import ROOT, Loudness, speech, write

from foice_dataset import SAMPLE, build
from foice_dataset.audio import decode
from foice_eer_metric import InputError, ScoreWarning
from foice_eval import Run, evaluate
from foice_eval.detectors.names import short_names

CLEAN = {"conditions": ["clean"], "workers": 1}


def corpus(folder, start=0, gain=0.25, clips=12):
    """Its fakes are its real clips at another level."""
    lines = ["file,label,gender"]
    for row, path in enumerate(speech(count=start + clips)[start:]):
        for label, level in (("real", 1), ("fake", 1 / gain)):
            write(folder / f"source/{label}/{row}.flac", decode(path)[:12_000] * level / 8)
            lines.append(f"{label}/{row}.flac,{label},{'fm'[row % 2]}")
    (folder / "source/metadata.csv").write_text("\n".join(lines))
    return build(folder / "source", folder / "data", **CLEAN)


@pytest.fixture(scope="module")
def easy(tmp_path_factory):
    return corpus(tmp_path_factory.mktemp("corpora") / "easy")


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    return corpus(tmp_path_factory.mktemp("corpora") / "hard", 12, 1.0001)


class Named(Loudness):
    def __init__(self, name, provenance=None, shift=0.0):
        super().__init__(provenance)
        self.name, self.shift = name, shift

    def score(self, waveforms, sampling_rate):
        return np.array(super().score(waveforms)) + self.shift


def test_two_folders_called_data_stay_apart(easy, hard, tmp_path):
    run = evaluate(Loudness(), [easy, hard], tmp_path, by="gender")
    assert [(row["dataset"], row["n_real"]) for row in run.pooled] == [
        ("data (easy)", 12),
        ("data (hard)", 12),
    ]
    assert run.pooled[0]["eer"] == 0 and run.pooled[1]["eer"] == pytest.approx(0.5, abs=0.05)
    assert [(row["value"], row["n_fake"], row["too_small"]) for row in run.by] == [
        ("f", 6, True),
        ("m", 6, True),
    ] * 2
    stored = Run.open(tmp_path)
    assert stored.record == json.loads(json.dumps(run.record))
    assert set(stored.scores.gender) == {"f", "m"} and set(stored.scores.duration) == {0.75}
    assert stored.provenance["command"].startswith("foice_eval.evaluate(detectors=<Loudness>, data=[")


def test_where_and_limit_score_only_their_clips(easy):
    some, few = Loudness(), Loudness()
    assert set(evaluate(some, easy, where="gender=F").scores.gender) == {"f"} and some.scored == 12
    trial = evaluate(few, easy, limit=6)
    assert (few.scored, trial.results[0]["n_real"], trial.provenance["limit"]) == (6, 3, 6)
    assert "trial on 6 of 24 clips" in trial.provenance["notice"]
    assert trial.scores.id.equals(evaluate(Loudness(), easy, limit=6).scores.id)
    untouched = Loudness()
    with pytest.raises(InputError, match="no column 'codec'"):
        evaluate(untouched, easy, by="codec")
    assert untouched.scored == 0


def test_appending_gives_the_run_that_one_call_gives(easy, hard, tmp_path):
    a, b = Named("a", {"v": "a"}), Named("b", {"v": "b"}, 1)
    whole = evaluate([a, b], [easy, hard], by="gender")
    evaluate(a, [easy, hard], tmp_path, by="gender", append=True)
    evaluate(b, easy, tmp_path, append=True)
    for _ in ("added", "replaced"):
        run = evaluate(b, hard, tmp_path, append=True)
        assert (run.results, run.by, run.leaderboard) == (whole.results, whole.by, whole.leaderboard)
    assert not (tmp_path / "previous").exists() and run.provenance["command"].count(" && ") == 3
    other = evaluate(Named("a", {"v": "retrained"}), easy, tmp_path, append=True)
    assert list(other.provenance["detectors"]) == ["a", "b", "a (2)"]
    with pytest.raises(InputError, match="made with method interpolated"):
        evaluate(a, easy, tmp_path, append=True, method="nearest")


def test_a_run_of_format_1_takes_another_detector(tmp_path):
    stored = ROOT / "tests/stored/format-1"
    before = Run.open(shutil.copytree(stored / "run", tmp_path / "run"))
    run = evaluate(Loudness(), stored / "data", tmp_path / "run", append=True)
    assert [row["detector"] for row in run.pooled] == ["checkpoint", "Loudness"]
    assert before.results[0].items() <= (run.results[0] | {"warnings": []}).items()


def test_detectors_get_short_names(tmp_path):
    for name in ("a/model/x", "b/model/x", "net.onnx", "net.py"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    paths = [f"{tmp_path}/{name}" for name in ("a/model", "b/model", "net.onnx", "net.py:Big")]
    sources = [*paths, "aasist:w/AASIST.pth", "aasist:w/AASIST-5.pth", "aasist-l:w/L.pth", "lab/detector"]
    assert list(short_names(sources)) == [
        "model (a)",
        "model (b)",
        "net",
        "Big",
        "AASIST",
        "AASIST-5",
        "aasist-l",
        "lab/detector",
    ]


def test_a_different_run_is_set_aside_and_the_same_one_is_not(easy, hard, tmp_path, capsys):
    first = evaluate(Loudness(), easy, tmp_path)
    evaluate(Loudness(), easy, tmp_path)
    assert not (tmp_path / "previous").exists()
    for _ in range(2):
        evaluate(Loudness(), hard, tmp_path)
    assert Run.open(tmp_path / "previous").results == first.results
    assert capsys.readouterr().err.count("previous") == 1


def test_out_is_checked_before_scoring(easy, tmp_path):
    (tmp_path / "file").touch()
    evaluate(Loudness(), easy).save(str(tmp_path / "run"))
    (tmp_path / "run/report.html").unlink()
    (tmp_path / "run/report.html").mkdir()
    detector = Loudness()
    for out in ("file", "file/run", "run"):
        with pytest.raises(InputError, match="choose another --out"):
            evaluate(detector, easy, tmp_path / out)
    assert detector.scored == 0


@pytest.mark.parametrize(
    "lost", ["results", "provenance", "pooled", "results/eer", "provenance/detectors/Loudness"]
)
def test_an_incomplete_run_is_named(easy, tmp_path, foice, lost):
    record = evaluate(Loudness(), easy, tmp_path).record
    *parents, key = lost.split("/")
    holder = record
    for parent in parents:
        holder = holder[parent][0] if parent == "results" else holder[parent]
    del holder[key]
    (tmp_path / "results.json").write_text(json.dumps(record))
    assert "results.json is incomplete" in foice("export", tmp_path, fails=1)


class Brittle(Loudness):
    def __init__(self, clip, how):
        super().__init__()
        self.clip, self.how = clip, how

    def score(self, waveforms, sampling_rate):
        scores = super().score(waveforms)
        return [
            self.how() if np.array_equal(each, self.clip) else score
            for each, score in zip(waveforms, scores, strict=True)
        ]


@pytest.mark.parametrize(("how", "words"), [(lambda: np.nan, "as nan"), (lambda: 1 / 0, "ZeroDivisionError")])
def test_one_failing_clip_is_named_and_costs_no_other_detector(easy, tmp_path, how, words):
    brittle = Brittle(decode(easy.parent / "source/fake/7.flac"), how)
    with pytest.raises(InputError, match=rf"(?s)fake/7\.flac.*{words}.*--skip-failures"):
        evaluate([brittle, Loudness()], easy, tmp_path)
    kept = Run.open(tmp_path)
    assert (list(kept.thresholds), list(kept.provenance["failed"])) == (["Loudness"], ["Brittle"])
    run = evaluate([brittle, Loudness()], easy, skip_failures=True)
    assert [row["n_fake"] for row in run.results] == [11, 12]
    assert [clip["id"] for clip in run.skipped] == ["fake/7.flac"]
    assert run.provenance["detectors"]["Brittle"]["failed_clips"] == 1


def test_a_damaged_or_unwritable_cache_is_passed_over(easy, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("FOICE_CACHE", str(tmp_path / "cache"))
    first = evaluate(Loudness({"v": 1}), easy)
    for path in tmp_path.glob("cache/scores/*/*.json"):
        path.write_text(path.read_text().replace(": -", ": -1"))
    assert evaluate(Loudness({"v": 1}), easy).scores.equals(first.scores)
    assert "damaged cache file" in capsys.readouterr().err
    (tmp_path / "file").touch()
    monkeypatch.setenv("FOICE_CACHE", str(tmp_path / "file"))
    assert evaluate(Loudness({"v": 1}), easy).scores.equals(first.scores)
    assert "Cannot write to the cache" in capsys.readouterr().err


def test_size_and_speed_are_recorded_also_when_all_is_cached(easy):
    detector = Loudness({"v": "timed"})
    detector.parameters = 7
    first, again = (evaluate(detector, easy).provenance["detectors"]["Loudness"] for _ in range(2))
    assert first == again and first["parameters"] == 7
    assert first["speed"]["times_real_time"] > 0 and "cores" in first["speed"]["this_machine"]


def test_probabilities_are_warned_of_until_they_are_declared(easy):
    class Probability:
        def score(self, waveforms, sampling_rate):
            return [1 / (1 + np.exp(-score - 0.9)) for score in Loudness().score(waveforms)]

    with pytest.warns(ScoreWarning, match=r"within \[0, 1\].*`output`"):
        assert evaluate(Probability(), easy).results[0]["frr"] == 1
    Probability.output = "probability"
    run = evaluate(Probability(), easy)
    assert run.scores.score.to_numpy() == pytest.approx(evaluate(Loudness(), easy).scores.score + 0.9)
    assert run.provenance["detectors"]["Probability"]["warnings"] == []


def test_a_detector_that_listens_only_to_loudness_is_found_out(tmp_path):
    data = build(SAMPLE / "test", tmp_path, limit=16, **CLEAN)
    rows = evaluate(Loudness(), data, shortcuts=True).shortcuts
    assert {row["cue"] for row in rows} == {"silence", "loudness", "bandwidth"}
    assert {row["cue"] for row in rows if row["taken"]} == {"loudness"}
    quieter = next(row for row in rows if row["change"] == "12 dB quieter")
    assert (quieter["real_shift"], quieter["clips"]) == (pytest.approx(-12 / 20, abs=0.01), 16)


LEVEL = """
import numpy as np

class Level:
    output = "log_odds"

    def score(self, waveforms, sampling_rate):
        return [10 * np.log10(np.std(waveform)) + 18 for waveform in waveforms]

class Alarmist(Level):
    def score(self, waveforms, sampling_rate):
        return np.array(super().score(waveforms, sampling_rate)) + 50
"""


@pytest.fixture
def level(tmp_path):
    (tmp_path / "level.py").write_text(LEVEL)
    return f"{tmp_path}/level.py:Level"


def test_the_gate_blames_the_model_only_for_the_model(easy, level, foice, tmp_path, capsys):
    from foice_eval.cli import main

    command = ["--data", easy, "--out", tmp_path / "new", "--baseline", tmp_path / "old"]
    foice("evaluate", level, "--data", easy, "--out", tmp_path / "old")
    assert Run.open(tmp_path / "old").provenance["command"].startswith(f"foice evaluate {level} --data")
    assert main(list(map(str, ["evaluate", level, *command, "--threshold", -50]))) == 0
    said = capsys.readouterr().err
    assert "Only the threshold moved, from 0 to -50" in said and "is worse" not in said
    assert "Alarmist is worse" in foice("evaluate", level.replace(":Level", ":Alarmist"), *command, fails=3)


def test_a_baseline_of_other_audio_under_the_same_ids_is_refused(easy, hard, level, foice, tmp_path):
    evaluate(Loudness(), easy, tmp_path / "old")
    command = ["evaluate", level, "--out", tmp_path / "new", "--baseline", tmp_path / "old", "--data"]
    assert "other clips, audio or conditions" in foice(*command, hard, fails=1)
    foice(*command, shutil.copytree(easy, tmp_path / "moved"))


def test_a_model_that_rejects_everything_cannot_pass_against_itself(easy, level, foice, tmp_path):
    command = ["evaluate", level.replace(":Level", ":Alarmist"), "--data", easy, "--out"]
    foice(*command, tmp_path / "old", "--max-eer", 0.01, "--max-far", 0)
    said = foice(*command, tmp_path / "new", "--baseline", tmp_path / "old", "--max-frr", 0.05, fails=3)
    assert "FRR is 100.0%, and --max-frr is 5.0%" in said
