"""The commands, flags, functions and keywords that the references of the latest release show."""

import importlib
import inspect
import json

import pytest
from support import ROOT, Loudness, speech, waveforms

import foice_dataset
import foice_eval
from foice_eval.cli.parsing import Command, flags

# From the release's commands.md and api.md. A function has its positional arguments, then the rest.
DOCUMENTED = json.loads((ROOT / "tests/documented_names.json").read_text())
FORMAT_1 = ROOT / "tests/stored/format-1"


def exported(name):
    package, _, attribute = name.rpartition(".")
    module = importlib.import_module(package)
    assert attribute in module.__all__
    return getattr(module, attribute)


@pytest.mark.parametrize("name", DOCUMENTED["commands"])
def test_flags(name):
    offered = {
        flag for each in Command.named(name).parameters if not each.option.positional for flag in flags(each)
    }
    assert set(DOCUMENTED["commands"][name].split()) <= offered


@pytest.mark.parametrize("name", DOCUMENTED["functions"])
def test_keywords(name):
    positional, keywords = (names.split() for names in DOCUMENTED["functions"][name])
    signature = inspect.signature(exported(name))
    assert list(signature.parameters)[: len(positional)] == positional
    signature.bind(*positional, **dict.fromkeys(keywords))


@pytest.mark.parametrize("name", DOCUMENTED["others"])
def test_other_names_and_their_members(name):
    value = exported(name)
    members = {*dir(value), *getattr(value, "__annotations__", ())}
    assert set(DOCUMENTED["others"][name].split()) <= members


def test_a_models_settings_pass_as_keywords(tmp_path):
    from foice_eval.models import SunConfig, SunForAudioClassification

    SunForAudioClassification(SunConfig(channels=[4] * 6, width=8, input_samples=9000)).save_pretrained(
        tmp_path
    )
    usual, other = (
        foice_eval.load_detector(tmp_path, **settings) for settings in ({}, {"filter_rate": 16_000})
    )
    assert usual.score(waveforms()) != other.score(waveforms())


def test_a_detector_object_is_returned_as_it_is():
    detector = Loudness()
    assert foice_eval.load_detector(detector, "bfloat16", device="cpu") is detector


def key_paths(value, path=""):
    """Every key of a JSON value, with the keys that lead to it."""
    if isinstance(value, list):
        return {each for item in value for each in key_paths(item, path)}
    if isinstance(value, dict):
        return {path} | {each for key, item in value.items() for each in key_paths(item, f"{path}/{key}")}
    return {path}


def missing(mapping, keys):
    return set(keys.split()) - set(mapping)


def test_the_json_of_a_run(foice, tmp_path, monkeypatch):
    monkeypatch.chdir(FORMAT_1)
    printed = json.loads(foice("evaluate", "checkpoint", "--data", "data", "--out", tmp_path, "--json"))
    assert key_paths(json.loads((FORMAT_1 / "run/results.json").read_text())) - key_paths(printed) == set()


def test_the_json_of_score_files(foice, tmp_path):
    (tmp_path / "s.csv").write_text("id,label,generator,score\na,real,,-1\nb,fake,x,1\nc,fake,x,-2\n")
    keys = DOCUMENTED["others"]["foice_eer_metric.Metrics"]
    printed = json.loads(foice("metrics", tmp_path / "s.csv", "--json"))
    assert not missing(printed, f"{keys} threshold_source by_generator skipped provenance")
    assert not missing(printed["by_generator"]["x"], keys)
    compared = json.loads(foice("compare", FORMAT_1 / "run", FORMAT_1 / "run", "--json"))
    assert not missing(compared["comparisons"][0], "a b generator condition resampled eer far frr")
    assert not missing(compared["comparisons"][0]["eer"], "a b difference interval p_value")


def test_the_json_of_a_recording_and_an_audit(foice, tiny):
    printed = json.loads(foice("score", tiny, *speech(), "gone.wav", "--json"))
    (result,), (skipped,) = printed["results"], printed["skipped"]
    assert not missing(result, "file " + DOCUMENTED["others"]["foice_eval.RecordingResult"])
    assert not missing(result["windows"][0], "start end score") | missing(skipped, "id reason")
    assert not missing(foice_dataset.audit(FORMAT_1 / "data"), "findings cue_eer condition")
