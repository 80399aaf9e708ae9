"""Options belong to one detector, whether they come from a call, a `DetectorSpec` or a YAML file."""

import json
import shutil

import numpy as np
import pytest
import yaml
from support import ROOT, Loudness, save_tiny_classifier, small_model, waveforms

import foice_eval
from foice_eer_metric import InputError
from foice_eval import evaluate, load_detector
from foice_eval.detectors.loading import open_detector, specify, store_detector
from foice_eval.detectors.spec import DetectorSpec

DATA = ROOT / "tests/stored/format-1/data"
CLIPS = [clip[:6000] for clip in waveforms(count=2)]


class TwoClasses:
    """Gives the logits of real and fake, and does not say so."""

    def score(self, waveforms, sampling_rate):
        return [[0, score] for score in Loudness().score(waveforms)]


def refused(code):
    return pytest.raises(InputError, check=lambda error: error.code == code)


def describe(path, **keys):
    path.parent.mkdir(exist_ok=True)
    path.write_text(yaml.safe_dump(keys))
    return path


def scores(detectors, **options):
    return [open_detector(spec).score(CLIPS).tolist() for spec in specify(detectors, options)]


@pytest.fixture(scope="module")
def aasist(tmp_path_factory):
    """Its first class is the fake one."""
    folder = tmp_path_factory.mktemp("aasist")
    small_model("aasist").save_pretrained(folder)
    return folder


@pytest.mark.parametrize("flag", [{"fake_label": 1}, {"real_label": "0"}, {"fake_label": ["1"]}])
def test_a_shared_label_never_contradicts_known_classes(aasist, tmp_path, flag):
    known = DetectorSpec(TwoClasses(), settings={"fake_index": 0})
    own = describe(tmp_path / "own.yaml", model=str(aasist), fake_label="real")
    (alone,), (loudness,) = scores(aasist), scores(Loudness())
    found = np.array(scores([aasist, TwoClasses(), known, own], **flag))
    assert found == pytest.approx(np.array([alone, loudness, loudness, alone]) * [[1], [1], [-1], [-1]])


def test_a_label_applies_to_a_detector_that_is_already_loaded(aasist):
    loaded = load_detector(aasist)
    assert load_detector(loaded, fake_label=1).score(CLIPS) == pytest.approx(-loaded.score(CLIPS))
    assert scores([loaded, TwoClasses()], fake_label=1)[0] == loaded.score(CLIPS).tolist()


def test_the_advised_flag_leaves_the_other_detector_of_a_run_alone(aasist, foice, tmp_path):
    def eers(*arguments):
        rows = json.loads(foice("evaluate", *arguments, "--data", DATA, "--out", tmp_path, "--json"))[
            "results"
        ]
        return [row["eer"] for row in rows if row["detector"] == aasist.name]

    assert eers(aasist, f"{__name__}:TwoClasses", "--fake-label", 1) == eers(aasist)


def test_a_shared_label_that_may_be_meant_for_a_single_score_stops():
    assert scores([Loudness(), TwoClasses()], fake_label=1) == scores([Loudness(), Loudness()])
    assert scores(Loudness(), real_label=0) == (-np.array(scores(Loudness()))).tolist()
    with refused("unknown_classes"):
        scores([Loudness(), TwoClasses()], real_label=0)


def test_only_a_detectors_own_option_overrides_the_classes_of_the_catalogue(shared, tmp_path):
    checkpoint = shutil.copy(shared / "detectors/AASIST-L.pth", tmp_path)
    with refused("label_conflict"):
        load_detector(f"aasist-l:{checkpoint}", fake_label=1)
    assert load_detector(f"aasist-l:{checkpoint}", fake_label=0).fake_classes == (0,)
    for keys in ({"model": "aasist-l:AASIST-L.pth"}, {"model": "aasist-l", "checkpoint": "AASIST-L.pth"}):
        detector = load_detector(describe(tmp_path / "it.yaml", **keys, fake_label=1, padding="zeros"))
        assert (detector.name, detector.fake_classes, detector.model.config.padding) == ("it", (1,), "zeros")
        assert "A01" in detector.generators_seen and detector.training_data_known


def test_a_yaml_file_gives_its_options_to_any_model(tiny, tmp_path):
    save_tiny_classifier(tmp_path / "repository/v2", ("LABEL_0", "LABEL_1"))
    keys = {"subfolder": "v2", "real_label": "LABEL_0", "generators_seen": "SpeechT5, foice"}
    steps = {"input_samples": 8000, "padding": "zeros", "preemphasis": 0.5}
    described = describe(tmp_path / "files/it.yaml", model="../repository", name="mine", **keys, **steps)
    emphasised = [np.pad(clip - 0.5 * np.r_[0, clip[:-1]], (0, 2000)) for clip in CLIPS]
    expected = load_detector(tiny).score(emphasised)
    assert load_detector(described).name == "mine"
    for source in (described, store_detector(described, tmp_path / "stored")):
        detector = load_detector(source)
        assert detector.score(CLIPS) == pytest.approx(expected, abs=1e-4)
        assert (detector.generators_seen, detector.training_data_known) == (["SpeechT5", "foice"], True)
    assert not load_detector(tiny).training_data_known


def test_shared_options_reach_only_the_detectors_that_they_can_be_meant_for(tmp_path):
    own = describe(tmp_path / "own.yaml", model="owner/other", revision="v1")
    specs = specify(["aasist", "owner/model", own], {"revision": "v2", "precision": "int8"})
    assert [(spec.name, spec.revision) for spec in specs] == [
        ("aasist", None),
        ("owner/model", "v2"),
        ("own", "v1"),
    ]
    assert {spec.precision for spec in specs} == {"int8"}
    assert specify(own, {"revision": "v2"})[0].revision == "v2"
    specs = specify(
        [f"sun:{__file__}", Loudness()], {"settings": {"filter_rate": 16_000, "output": "log_odds"}}
    )
    assert [spec.settings for spec in specs] == [{"filter_rate": 16_000}, {"output": "log_odds"}]
    with refused("shared_setting"):
        specify(["aasist", Loudness()], {"settings": {"input_samples": 8000}})


def test_a_setting_is_a_keyword_of_load_detector_alone(aasist):
    assert load_detector(aasist, input_samples=9900).input_samples == 9900
    for call in (
        lambda: load_detector(aasist, input_sample=9900),
        lambda: load_detector(Loudness(), precison="int8"),
        lambda: evaluate(aasist, DATA, input_samples=9900),
        lambda: evaluate([aasist, Loudness()], DATA, settings={"nothing": 1}),
    ):
        with pytest.raises(TypeError, check=lambda error: error.code == "unknown_keyword"):
            call()


@pytest.mark.parametrize(
    ("source", "code"),
    [
        ("assist", "unknown_detector"),
        ("./gone", "unknown_detector"),
        ("gone.py:Net", "no_file"),
        ("gone.onnx", "no_file"),
        ("gone.yaml", "no_file"),
        ("aasist:gone.pth", "no_checkpoint"),
        (__file__, "unknown_detector"),
        (Loudness, "not_a_detector"),
        (3, "not_a_detector"),
        (ROOT / "tests/cases/deep-files/aliases.yaml", "too_large"),
        (ROOT / "tests/cases/deep-files/nested.yaml", "too_deep"),
    ],
)
def test_a_mistake_in_the_last_detector_is_found_before_the_first_scores(source, code):
    first = Loudness()
    with refused(code):
        evaluate([first, source], DATA)
    assert not first.scored


def test_a_users_object_is_a_detector_with_or_without_the_base_class():
    class Derived(foice_eval.Detector):
        output = "probability"

        def score(self, waveforms, sampling_rate):
            return 1 / (1 + np.exp(-np.array(Loudness().score(waveforms), float)))

    for own in (Loudness(), Derived()):
        assert isinstance(own, foice_eval.Detector) and load_detector(own) is own
        assert open_detector(own).name == type(own).__name__
        assert open_detector(own).score(CLIPS) == pytest.approx(Loudness().score(CLIPS))
