"""What a released version offers must keep working. Names are added to these lists, and never removed."""

import importlib
import inspect
import json

import pytest
from foice_eval.cli.arguments import parser
from support import ROOT, Loudness, speech, waveforms

import foice_dataset
import foice_eer_metric
import foice_eval

LOADING = "--fake-label spoof --trust-remote-code"
READING = "--key k --higher-is real --score-type log_odds --partial --detector d --condition c"
TRAINING = "--on a,b --seen a --replay none --conditions clean --steps 2 --batch-size 4 --learning-rate 1e-4"
COMMANDS = [
    "demo --out o",
    "build s --out o --protocol train=a --protocol b --config c --conditions clean,noisy --noise n "
    "--snr=-5,0 --splits 0.6,0.2,0.2 --trim-silence --normalize-loudness --max-seconds 9 --seed 1 "
    "--workers 2",
    "synthesize speecht5 s --model m --vocoder v --speaker-model x --speaker-embeddings e --transcriber t "
    "--seed 1",
    "audit d --json",
    "evaluate a b --data d --out o --threshold validation --split dev --baseline r --no-cache "
    f"--precision bfloat16 --window 4 --method nearest --device cpu {LOADING} --json",
    f"score d a.wav b.wav --threshold 1 --precision float32 --window 4 --device cpu {LOADING} --json",
    f"metrics s --threshold 1 --false-alarm-rate 0.1 --seed 1 --report r.html {READING} --method nearest "
    "--json",
    f"compare a b {READING} --method interpolated --json",
    "compare a b --higher-is fake --score-type probability",
    "export r --format csv",
    "export r --format Markdown",
    "export r --format latex",
    f"finetune d --data d --out o --method retain --seed 1 --layers 2 {TRAINING} --precision float32 "
    f"{LOADING}",
    f"study a b --data d --out o --threshold 1 --methods plain,retain --seeds 0,1 --also-test x {TRAINING} "
    f"--precision float32 --window 4 {LOADING} --json",
    "study a --data d --out o --on g --method plain --seed 0",
    "app --port 1 --host h --detector a --detector b --allow-any-hub-model",
    "register",
]

MEASURING = "threshold method score_type fake_index false_alarm_rate intervals speakers resamples seed warn"
BUILDING = (
    "protocols config conditions noise snr_db splits trim_silence normalize_loudness max_seconds seed workers"
)
TUNING = "steps batch_size learning_rate precision conditions seen replay layers fake_label trust_remote_code"
# Positional arguments in their order, then keywords.
FUNCTIONS = {
    "foice_eer_metric.measure": ("predictions references", MEASURING),
    "foice_eer_metric.compute_metrics": ("predictions labels", MEASURING),
    "foice_eer_metric.compare": ("a b references", "thresholds method score_types speakers resamples seed"),
    "foice_dataset.audit": ("data", "cache"),
    "foice_dataset.build": ("source out", BUILDING),
    "foice_dataset.load": ("name data_dir split", BUILDING),
    "foice_dataset.synthesize": (
        "generator source",
        "model vocoder speaker_model speaker_embeddings transcriber seed",
    ),
    "foice_dataset.waveform": ("row sampling_rate", ""),
    "foice_eval.evaluate": (
        "detectors data out",
        "split window threshold method cache precision device fake_label trust_remote_code",
    ),
    "foice_eval.finetune": ("detector data out", f"on method seed {TUNING}"),
    "foice_eval.study": ("detectors data out", f"on methods seeds also_test window threshold {TUNING}"),
    "foice_eval.load_detector": ("detector precision", "device fake_label trust_remote_code"),
    "foice_eval.load_model": ("detector", "fake_label trust_remote_code"),
    "foice_eval.score_recording": ("detector audio", "window threshold max_seconds"),
    "foice_eval.app.launch": ("detectors", "port host allow_any_hub_model"),
}
OTHER_NAMES = [
    "foice_eer_metric.InputError",
    "foice_dataset.SAMPLE",
    "foice_dataset.__version__",
    "foice_eval.__version__",
    *(
        f"foice_eval.models.{model}{kind}"
        for model in ("Aasist", "Ren", "Sun", "Tcm")
        for kind in ("Config", "ForAudioClassification")
    ),
]

RATES = "eer accuracy precision recall f1 far frr balanced_accuracy auc miss_rate min_dcf act_dcf"
METRICS = {
    *f"{RATES} cllr eer_threshold threshold score_type method false_alarm_rate n_real n_fake".split(),
    *("undefined", "warnings", "resampled"),
    *(f"{rate}_interval" for rate in RATES.split()),
}
FORMAT_1 = ROOT / "tests/stored/format-1"


def exported(name):
    package, _, attribute = name.rpartition(".")
    module = importlib.import_module(package)
    assert attribute in module.__all__
    return getattr(module, attribute)


def key_paths(value, path=""):
    """Every key of a JSON value, with the keys that lead to it."""
    if isinstance(value, list):
        return {each for item in value for each in key_paths(item, path)}
    if isinstance(value, dict):
        return {path} | {each for key, item in value.items() for each in key_paths(item, f"{path}/{key}")}
    return {path}


def has_keys(mapping, keys):
    return set(keys.split()) <= set(mapping)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.split()[0])
def test_commands_and_flags(command):
    assert parser().parse_args(command.split()).command == command.split()[0]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_functions_and_keywords(name):
    positional, keywords = (names.split() for names in FUNCTIONS[name])
    signature = inspect.signature(exported(name))
    assert list(signature.parameters)[: len(positional)] == positional
    signature.bind(*positional, **dict.fromkeys(keywords))
    signature.bind(**dict.fromkeys([*positional, *keywords]))


@pytest.mark.parametrize("name", OTHER_NAMES)
def test_other_names(name):
    assert exported(name)


def test_a_models_settings_pass_as_keywords(tiny, small_data, tmp_path):
    from foice_eval.models import SunConfig, SunForAudioClassification

    SunForAudioClassification(SunConfig(channels=[4] * 6, width=8, input_samples=9000)).save_pretrained(
        tmp_path
    )
    assert foice_eval.load_model(tmp_path, filter_rate=16_000).config.filter_rate == 16_000
    assert foice_eval.load_detector(tmp_path, sampling_rate=8000).sampling_rate == 8000
    usual = foice_eval.load_detector(tiny, local_files_only=True, safetensors_only=True)
    flipped = foice_eval.load_detector(tiny, id2label={0: "fake", 1: "real"}, attn_implementation="eager")
    assert flipped.score(waveforms()) == pytest.approx(-usual.score(waveforms()), abs=1e-4)
    run = foice_eval.evaluate([tmp_path, tiny, Loudness()], FORMAT_1 / "data", input_samples=8000)
    assert [each.get("input_seconds") for each in run.provenance["detectors"].values()] == [1 / 3, None, None]


def test_a_detector_object_is_returned_as_it_is():
    detector = Loudness()
    assert foice_eval.load_detector(detector, "bfloat16", device="cpu") is detector


def test_a_run_and_its_json(foice, tmp_path, monkeypatch):
    monkeypatch.chdir(FORMAT_1)
    printed = json.loads(foice("evaluate", "checkpoint", "--data", "data", "--out", tmp_path, "--json"))
    assert key_paths(printed) >= key_paths(json.loads((FORMAT_1 / "run/results.json").read_text()))
    run = foice_eval.evaluate("checkpoint", "data")
    assert (run.results, run.skipped, run.study) == (printed["results"], [], None)
    assert run.audit == printed["audit"] and set(run.record) == set(printed)
    run.save(tmp_path / "again")
    assert type(run).open(tmp_path / "again").scores.score.tolist() == run.scores.score.tolist()


def test_the_json_of_score_files(foice):
    assert set(foice_eer_metric.measure([0, 2], [0, 1], intervals=True, warn=False)) >= METRICS
    printed = json.loads(foice("metrics", FORMAT_1 / "run", "--json"))
    assert set(printed) >= METRICS | {"threshold_source", "by_generator", "skipped", "provenance"}
    assert set(printed["by_generator"]["world"]) >= METRICS
    assert has_keys(printed["provenance"], "version files higher_is has_ids notice method")
    compared = json.loads(foice("compare", FORMAT_1 / "run", FORMAT_1 / "run", "--json"))
    rates = RATES.removesuffix("act_dcf")
    assert has_keys(compared, f"difference interval p_value resampled method comparisons skipped {rates}")
    assert has_keys(compared["comparisons"][0], f"a b generator condition resampled {rates}")
    assert has_keys(compared["eer"], "a b difference interval p_value")


def test_the_json_of_a_recording_and_an_audit(foice, tiny):
    printed = json.loads(foice("score", tiny, *speech(), "gone.wav", "--json"))
    (result,), (skipped,) = printed["results"], printed["skipped"]
    assert has_keys(result, "file detector verdict score threshold seconds fake_spans windows provenance")
    assert has_keys(result["windows"][0], "start end score") and has_keys(skipped, "id reason")
    assert has_keys(foice_dataset.audit(FORMAT_1 / "data"), "findings cue_eer condition")


def test_the_json_of_a_study_and_a_checkpoint(tiny, small_data, tmp_path):
    run = foice_eval.study(tiny, small_data, tmp_path, on="world", methods=["plain"], steps=1, batch_size=2)
    assert has_keys(run.results[-1], "base training seed role change")
    assert has_keys(run.results[-1]["change"], "eer far frr recall balanced_accuracy")
    assert has_keys(run.study, "on verdict cells") and run.study["verdict"][0].startswith("tiny after plain")
    assert has_keys(run.study["cells"][0], "base training generator condition role seeds eer far frr outcome")
    written, stored = (
        json.loads((folder / "training.json").read_text())
        for folder in (tmp_path / "checkpoints/tiny-plain-seed0", FORMAT_1 / "checkpoint")
    )
    assert key_paths(written) >= key_paths(stored)
