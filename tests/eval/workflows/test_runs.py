"""Several datasets, appending, subsets, failures, the gate, and nothing lost on the way."""

import json
import os
import shutil
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from support import ROOT, Loudness, speech, write

from foice_dataset import SAMPLE, build
from foice_dataset.audio import decode
from foice_dataset.support.outputs import claim
from foice_eer_metric import InputError
from foice_eval import Run, evaluate, metrics
from foice_eval.detectors.loading import open_detector
from foice_eval.results.storage import RUN
from foice_eval.workflows.evaluation import Plan, open_datasets, run_detectors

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


@pytest.fixture(autouse=True)
def short_page(monkeypatch):
    """Drawing the report costs more than all the rest of these runs."""
    monkeypatch.setattr("foice_eval.report.page.render", repr)


@pytest.fixture(scope="module")
def easy(tmp_path_factory):
    return corpus(tmp_path_factory.mktemp("corpora") / "easy")


@pytest.fixture(scope="module")
def hard(tmp_path_factory):
    return corpus(tmp_path_factory.mktemp("corpora") / "hard", 12, 1.0001)


@pytest.fixture(scope="module")
def saved(easy):
    evaluate(Loudness(), easy, easy.parent / "run")
    return easy.parent / "run"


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


def test_the_call_is_recorded_with_numpys_values_too(easy):
    run = evaluate(Loudness(), easy, by=("gender", "generator"), threshold=np.float32(1))
    assert run.provenance["command"].endswith("by=['gender', 'generator'], threshold=1.0)")


def test_where_and_limit_score_only_their_clips(easy):
    some, few = Loudness(), Loudness()
    assert set(evaluate(some, easy, where="gender=F").scores.gender) == {"f"} and some.scored < 24
    subset = evaluate(few, easy, limit=6)
    assert (some.scored - few.scored, subset.results[0]["n_real"], subset.provenance["limit"]) == (6, 3, 6)
    assert "6 of 24" in subset.provenance["notice"]
    assert subset.scores.id.equals(evaluate(Loudness(), easy, limit=6).scores.id)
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
    with pytest.raises(InputError, match="interpolated EER"):
        evaluate(a, easy, tmp_path, append=True, method="nearest")


def test_a_run_of_format_1_takes_another_detector(tmp_path):
    stored = ROOT / "tests/stored/format-1"
    before = Run.open(shutil.copytree(stored / "run", tmp_path / "run"))
    run = evaluate(Loudness(), stored / "data", tmp_path / "run", append=True)
    assert [row["detector"] for row in run.pooled] == ["checkpoint", "Loudness"]
    assert all(before.results[0][name] == run.results[0][name] for name in ("eer", "far", "frr", "threshold"))
    assert Run.open(tmp_path / "run/previous").results == before.results


def test_every_earlier_run_is_kept_unless_overwritten(easy, hard, tmp_path):
    first = evaluate(Loudness(), easy, tmp_path)
    evaluate(Loudness(), easy, tmp_path)
    assert not (tmp_path / "previous").exists()
    second = evaluate(Loudness(), hard, tmp_path)
    evaluate(Named("third"), hard, tmp_path)
    evaluate(Named("fourth"), hard, tmp_path, overwrite=True)
    kept = [Run.open(each).results for each in sorted(tmp_path.glob("previous*"))]
    assert kept == [second.results, first.results]


@pytest.mark.parametrize("append", [False, True])
def test_a_kill_at_any_rename_loses_nothing_and_the_same_call_finishes(
    easy, saved, tmp_path, monkeypatch, append
):
    """Before each rename the folder is copied, which is what a kill at that moment would leave."""
    out, states, rename = shutil.copytree(saved, tmp_path / "run"), [], os.replace
    evaluate(Named("first"), easy, out)

    def copy_and_rename(source, target):
        if str(target).startswith(str(out)):
            states.append(shutil.copytree(out, tmp_path / f"killed-{len(states)}"))
        rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", copy_and_rename)
        whole = evaluate(Named("second", {"v": 2}), easy, out, append=append)
    assert len(states) >= 7
    for state in states:
        assert evaluate(Named("second", {"v": 2}), easy, state, append=append).results == whole.results
        kept = [list(Run.open(each.parent).thresholds) for each in state.glob("**/results.json")]
        assert sorted(name for names in kept for name in names) == ["Loudness", "first", "second"]


def test_detectors_are_loaded_one_at_a_time(easy):
    alive = []

    def load():
        assert all(each() is None for each in alive)
        model = Brittle(decode(easy.parent / "source/fake/7.flac"), lambda: 1 / (len(alive) - 2))
        model.cycle = model
        alive.append(weakref.ref(model))
        return open_detector(model)

    run, failures = run_detectors(dict.fromkeys("abc", load), open_datasets(easy), Plan())
    assert (list(run.thresholds), len(failures)) == (["a", "c"], 1)


def test_a_mistake_in_the_last_detector_is_found_before_the_first_is_scored(easy, tmp_path):
    (tmp_path / "mine.yaml").write_text("model: net.py:Net\nwieghts: net.pt")
    untouched = Loudness()
    for mistake in (tmp_path / "mine.yaml", tmp_path / "absent.onnx", f"{tmp_path}/absent.py:Net"):
        with pytest.raises(InputError):
            evaluate([untouched, mistake], easy)
    assert untouched.scored == 0


def test_no_secret_or_absolute_path_is_written(easy, tmp_path, monkeypatch):
    monkeypatch.undo()  # the real page

    def leak():
        raise ConnectionError(f"https://example.invalid/v1?token=SECRET in {tmp_path}")

    leaking = Brittle(decode(easy.parent / "source/fake/7.flac"), leak)
    described = Named("b", {"url": "https://user:SECRET@example.invalid/?key=SECRET", "file": str(easy)})
    with pytest.raises(InputError, match="SECRET"):
        evaluate([leaking, described], easy, tmp_path / "failed", token="SECRET")
    evaluate(
        [leaking, described], easy, tmp_path / "skipped", skip_failures=True, baseline=tmp_path / "failed"
    )
    for path in (*tmp_path.glob("*/results.json"), *tmp_path.glob("*/report.html")):
        text = path.read_text()
        assert "ConnectionError" in text and "SECRET" not in text and str(tmp_path.parent) not in text


def test_out_is_checked_before_scoring(easy, tmp_path):
    (tmp_path / "file").touch()
    evaluate(Loudness(), easy).save(str(tmp_path / "run"))
    (tmp_path / "run/report.html").unlink()
    (tmp_path / "run/report.html").mkdir()
    detector = Loudness()
    for out in ("file", "file/run", "run"):
        with pytest.raises(InputError, match=r"Cannot write|would be lost"):
            evaluate(detector, easy, tmp_path / out)
    assert detector.scored == 0


@pytest.mark.parametrize(
    "lost", ["results", "provenance", "pooled", "results/eer", "provenance/detectors/Loudness"]
)
def test_an_incomplete_run_is_named(saved, tmp_path, foice, lost):
    shutil.copytree(saved, tmp_path, dirs_exist_ok=True)
    record = Run.open(tmp_path).record
    *parents, key = lost.split("/")
    holder = record
    for parent in parents:
        holder = holder[parent][0] if parent == "results" else holder[parent]
    del holder[key]
    (tmp_path / "results.json").write_text(json.dumps(record))
    assert "is incomplete" in foice("export", tmp_path, fails=1)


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


@pytest.mark.parametrize(("how", "words"), [(lambda: np.nan, "nan"), (lambda: 1 / 0, "ZeroDivisionError")])
def test_one_failing_clip_is_named_and_costs_no_other_detector(easy, tmp_path, how, words):
    brittle = Brittle(decode(easy.parent / "source/fake/7.flac"), how)
    with pytest.raises(InputError, match=rf"(?s)(?=.*fake/7\.flac)(?=.*{words}).*skip_failures"):
        evaluate([brittle, Loudness()], easy, tmp_path)
    kept = Run.open(tmp_path)
    assert (list(kept.thresholds), list(kept.provenance["failed"])) == (["Loudness"], ["Brittle"])
    assert list(evaluate(Named("c"), easy, tmp_path, append=True).provenance["failed"]) == ["Brittle"]
    run = evaluate([brittle, Loudness()], easy, skip_failures=True)
    assert [row["n_fake"] for row in run.results] == [11, 12]
    assert [clip["id"] for clip in run.skipped] == ["fake/7.flac"]
    assert run.provenance["detectors"]["Brittle"]["failed_clips"] == 1
    assert evaluate(brittle, easy, tmp_path, append=True, skip_failures=True).provenance["failed"] == {}


def test_a_damaged_or_unwritable_cache_is_passed_over(easy, tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("FOICE_CACHE", str(tmp_path / "cache"))
    first = evaluate(Loudness({"v": 1}), easy)
    for path in tmp_path.glob("cache/scores/**/" + "?" * 24 + ".json"):
        path.write_text(path.read_text().replace(" -", " -1"))
    assert evaluate(Loudness({"v": 1}), easy).scores.equals(first.scores)
    assert "damaged cache file" in caplog.text
    (tmp_path / "file").touch()
    monkeypatch.setenv("FOICE_CACHE", str(tmp_path / "file"))
    assert evaluate(Loudness({"v": 1}), easy).scores.equals(first.scores)
    assert "Cannot write to the cache" in caplog.text


def test_size_and_speed_are_recorded_also_when_all_is_cached(easy):
    detector = Loudness({"v": "timed"})
    detector.parameters = 7
    first, again = (evaluate(detector, easy).provenance["detectors"]["Loudness"] for _ in range(2))
    assert first == again and first["parameters"] == 7
    assert first["speed"]["times_real_time"] > 0 and "cores" in first["speed"]["this_machine"]


def test_undeclared_probabilities_stop_the_run(easy):
    class Probability:
        def score(self, waveforms, sampling_rate):
            return [1 / (1 + np.exp(-score - 0.9)) for score in Loudness().score(waveforms)]

    with pytest.raises(InputError, match="`output`"):
        evaluate(Probability(), easy, skip_failures=True)
    Probability.output = "probability"
    run = evaluate(Probability(), easy)
    assert run.scores.score.to_numpy() == pytest.approx(evaluate(Loudness(), easy).scores.score + 0.9)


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


def test_the_gate_tells_a_moved_threshold_from_a_worse_model(easy, level, foice, tmp_path):
    evaluate(level, easy, tmp_path / "old")
    assert (
        evaluate(level, easy).gate is None and evaluate(level, easy, baseline=tmp_path / "old").gate["passed"]
    )
    moved = evaluate(level, easy, baseline=tmp_path / "old", threshold=50).gate
    assert [(each["code"], each["data"]["rate"]) for each in moved["failures"]] == [
        ("moved_threshold", "far")
    ]
    command = ["--data", easy, "--out", tmp_path / "new", "--baseline", tmp_path / "old"]
    assert "Alarmist" in foice("evaluate", level.replace(":Level", ":Alarmist"), *command, fails=3)
    assert Run.open(tmp_path / "new").gate["failures"][0]["code"] == "regression"


def test_a_baseline_of_other_audio_under_the_same_ids_is_refused(easy, hard, level, foice, tmp_path):
    evaluate(Loudness(), easy, tmp_path / "old")
    command = ["evaluate", level, "--out", tmp_path / "new", "--baseline", tmp_path / "old", "--data"]
    assert "other clips, audio or conditions" in foice(*command, hard, fails=1)
    foice(*command, shutil.copytree(easy, tmp_path / "moved"))


def test_a_model_that_rejects_everything_cannot_pass_against_itself(easy, level, foice, tmp_path):
    command = ["evaluate", level.replace(":Level", ":Alarmist"), "--data", easy, "--out"]
    foice(*command, tmp_path / "old", "--max-eer", 0.01, "--max-far", 0)
    said = foice(*command, tmp_path / "new", "--baseline", tmp_path / "old", "--max-frr", 0.05, fails=3)
    assert "false alarms" in said.lower() and "--max-frr" in said


def test_appending_keeps_the_count_of_failed_clips_true(easy, hard, tmp_path):
    flaky = Brittle(decode(easy.parent / "source/fake/7.flac"), lambda: np.nan)
    flaky.provenance = {"v": "flaky"}
    for data in (easy, hard):
        run = evaluate(flaky, data, tmp_path, append=True, skip_failures=True)
        assert (len(run.skipped), run.provenance["detectors"]["Brittle"]["failed_clips"]) == (1, 1)
    flaky.how = lambda: 1.0
    run = evaluate(flaky, easy, tmp_path, append=True)
    assert (run.skipped, run.provenance["detectors"]["Brittle"]["failed_clips"]) == ([], 0)


def test_appending_takes_a_lock_and_replaces_no_other_detector(easy, tmp_path):
    evaluate(Named("a", {"vendor": "x", "model": 1}), easy, tmp_path, where="gender=f,m")
    other, options = Named("b", {"vendor": "x", "version": 2}), {"append": True, "where": "Gender=M,F"}
    with claim(tmp_path, RUN), ThreadPoolExecutor(1) as elsewhere:
        refusal = elsewhere.submit(evaluate, other, easy, tmp_path, **options).exception()
    assert refusal.code == "output_in_use"
    assert list(evaluate(other, easy, tmp_path, **options).thresholds) == ["a", "b"]


def test_the_gate_finds_an_appended_dataset_under_its_new_name(easy, hard, level, foice, tmp_path):
    evaluate(level, easy, tmp_path / "old")
    worse = level.replace(":Level", ":Alarmist")
    evaluate(worse, hard, tmp_path / "new")
    command = ["evaluate", worse, "--data", easy, "--out", tmp_path / "new", "--append", "--baseline"]
    foice(*command, tmp_path / "old", fails=3)
    assert {each["data"]["dataset"] for each in Run.open(tmp_path / "new").gate["failures"]} == {"data (2)"}
    assert "replace the baseline" in foice(*command, tmp_path / "new/previous", fails=1)


def test_a_column_is_one_whatever_its_letter_case_and_a_run_has_one_split(easy, hard, tmp_path):
    source = shutil.copytree(hard.parent / "source", tmp_path / "source")
    (source / "metadata.csv").write_text((source / "metadata.csv").read_text().replace("gender", "Gender"))
    run = evaluate(Loudness(), [easy, build(source, tmp_path / "other", **CLEAN)], by="gender")
    assert [row["value"] for row in run.by] == ["f", "m"] * 2
    untouched = Loudness()
    with pytest.raises(InputError, match="no column 'split'"):
        evaluate(untouched, easy, by="split")
    assert untouched.scored == 0


def test_two_datasets_of_one_name_in_format_1_stay_apart(tmp_path):
    folder = shutil.copytree(ROOT / "tests/stored/format-1/run", tmp_path / "run")
    record, scores = (
        json.loads((folder / "results.json").read_text()),
        pd.read_parquet(folder / "scores.parquet"),
    )
    record["provenance"]["datasets"] *= 2
    record["results"] += [{**row, "condition": "clean@data"} for row in record["results"]]
    (folder / "results.json").write_text(json.dumps(record))
    pd.concat([scores, scores.assign(condition="clean@data")]).to_parquet(folder / "scores.parquet")
    assert [row["dataset"] for row in Run.open(folder).pooled] == ["data", "data (2)"]


OPAQUE = """
from pathlib import Path

class Opaque:
    output = "log_odds"

    def score(self, waveforms, sampling_rate):
        return [float((Path(__file__).parent / "weights.bin").read_text())] * len(waveforms)

class Pair:
    def score(self, waveforms, sampling_rate):
        return [[waveform.std(), 3] for waveform in waveforms]
"""


def test_weights_that_an_object_reads_by_itself_are_in_the_caches_key(easy, tmp_path):
    (tmp_path / "opaque.py").write_text(OPAQUE)
    for weight in (2, 3):
        (tmp_path / "weights.bin").write_text(str(weight))
        assert set(evaluate(f"{tmp_path}/opaque.py:Opaque", easy, limit=2).scores.score) == {weight}


def test_appending_tells_a_changed_service_by_its_scores(easy, hard, tmp_path):
    evaluate(Named("vendor", {"v": 1}), easy, tmp_path)
    run = evaluate(Named("vendor", {"v": 1}, shift=1), hard, tmp_path, append=True)
    assert list(run.thresholds) == ["vendor", "vendor (2)"]


def test_a_new_threshold_holds_for_the_datasets_that_a_detector_has(easy, hard, tmp_path):
    evaluate(Named("a", {"v": "a"}), easy, tmp_path)
    evaluate(Named("a", {"v": "a"}), hard, tmp_path, append=True, threshold=2)
    run = evaluate(Named("a", {"v": "a"}), easy, tmp_path, append=True)
    assert [(row["detector"], row["threshold"]) for row in run.pooled] == [("a", 2), ("a", 2)]


def test_unnamed_classes_are_no_fault_of_a_clip(easy, foice, tmp_path):
    (tmp_path / "opaque.py").write_text(OPAQUE)
    said = foice("evaluate", f"{tmp_path}/opaque.py:Pair", "--data", easy, "--out", tmp_path / "run", fails=1)
    assert "--fake-label INDEX" in said and "--skip-failures" not in said


def test_a_networks_assumed_direction_stops_and_a_stated_one_is_obeyed(easy):
    import torch

    class Quietness(torch.nn.Module):
        output = "log_odds"

        def forward(self, waveforms):
            return -waveforms.std(1, keepdim=True).log()

    with pytest.raises(InputError) as raised:
        evaluate(Quietness(), easy)
    assert (raised.value.code, raised.value.data["eer_if_real"]) == ("unclear_direction", 0)
    for name, eer in (("real_index", 0), ("fake_index", 1)):
        assert evaluate(type("Stated", (Quietness,), {name: 0})(), easy).pooled[0]["eer"] == eer


def test_a_detector_that_format_1_named_by_its_path_gets_a_name_to_share(tmp_path):
    folder, path = shutil.copytree(ROOT / "tests/stored/format-1/run", tmp_path / "run"), "/home/ann/mine"
    before, record = Run.open(folder), folder / "results.json"
    record.write_text(record.read_text().replace('"checkpoint"', f'"{path}"'))
    pd.read_parquet(folder / "scores.parquet").assign(detector=path).to_parquet(folder / "scores.parquet")
    run = metrics(folder, detector=path)
    assert (run.results[0]["detector"], run.results[0]["eer"]) == ("mine", before.results[0]["eer"])
    Run.open(folder).save(tmp_path / "again")
    assert "/home/ann" not in (tmp_path / "again/results.json").read_text()
