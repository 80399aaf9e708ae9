import doctest
import importlib
import inspect
import json
import pydoc
import shutil

import pytest
from support import ROOT, Loudness, python, save_tiny_classifier, waveforms

import foice_dataset
import foice_eval
from foice_dataset.support.files import read_record
from foice_eer_metric import InputError, compute_metrics
from foice_eval.app import launch
from foice_eval.cli.commands import SUMMARIES
from foice_eval.cli.parsing import Command

PACKAGES = [importlib.import_module(name) for name in ("foice_eer_metric", "foice_dataset", "foice_eval")]
PUBLIC = [getattr(package, name) for package in PACKAGES for name in package.__all__]
FUNCTIONS = [each for each in PUBLIC if inspect.isfunction(each)]


@pytest.mark.parametrize("package", PACKAGES, ids=lambda package: package.__name__)
def test_dir_and_help_list_every_public_name(package):
    assert set(package.__all__) <= set(dir(package))
    page = pydoc.plain(pydoc.render_doc(package))
    assert [name for name in package.__all__ if name not in page and name != "__version__"] == []
    assert (ROOT / package.__name__ / "py.typed").is_file()


@pytest.mark.parametrize("function", FUNCTIONS, ids=lambda function: function.__name__)
def test_a_function_explains_itself_with_an_example_that_runs(function, tmp_path, monkeypatch):
    text, parameters = inspect.getdoc(function), inspect.signature(function).parameters.values()
    assert "\nExample:\n" in text and ("\nReturns:\n" in text or function is foice_eval.register)
    assert [each.name for each in parameters if f"\n    {each.name}: " not in text] == []
    assert not any(each.kind is each.VAR_KEYWORD for each in parameters)
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(text, {function.__name__: function}, "example", None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert not failed and (
        attempted or function is foice_eval.demo
    )  # which takes minutes, and has its own test


def test_an_unknown_keyword_is_refused(tiny, small_data, tmp_path):
    for call in (
        lambda **typo: foice_eval.evaluate(tiny, small_data, **typo),
        lambda **typo: foice_eval.evaluate(Loudness(), small_data, **typo),
        lambda **typo: foice_eval.load_detector(tiny, **typo),
        lambda **typo: foice_eval.load_detector(tiny, settings=typo),
        lambda **typo: foice_eval.load_model("aasist", **typo),
        lambda **typo: foice_eval.finetune(tiny, small_data, tmp_path, on="world", **typo),
        lambda **typo: foice_eval.study(tiny, small_data, tmp_path, on="world", **typo),
        lambda **typo: foice_dataset.load("clean", small_data, **typo),
        lambda **typo: compute_metrics([0, 1], [0, 1], **typo),
    ):
        with pytest.raises(TypeError, match="treshold"):
            call(treshold=2)


@pytest.mark.parametrize("name", sorted(SUMMARIES.keys() - {"run"}))
def test_every_command_calls_a_public_function(name):
    assert inspect.unwrap(Command.named(name).function) in map(inspect.unwrap, [*FUNCTIONS, launch])


def test_a_revision_and_a_subfolder_reach_weights_and_extractor(tmp_path):
    """The library's own cache stands in for the Hub. Only one commit's subfolder has the wanted model."""
    repository, old, new = tmp_path / "models--lab--detector", "a" * 40, "b" * 40
    for seed, folder in enumerate((new, f"{new}/best", old, f"{old}/best")):
        wanted = save_tiny_classifier(repository / "snapshots" / folder, seed=seed)
    extractor = json.loads((wanted / "preprocessor_config.json").read_text())
    (wanted / "preprocessor_config.json").write_text(json.dumps({**extractor, "sampling_rate": 8000}))
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text(new)
    (repository / "refs/v1").write_text(old)
    offline = {"cache_dir": tmp_path, "local_files_only": True}
    detector = foice_eval.load_detector("lab/detector", revision="v1", subfolder="best", settings=offline)
    copy = foice_eval.load_detector(shutil.copytree(wanted, tmp_path / "copy"))
    assert (detector.provenance["revision"], detector.sampling_rate) == (old, 8000)
    assert detector.score(waveforms()) == copy.score(waveforms())


def test_a_token_goes_with_every_request(tiny, monkeypatch):
    import transformers

    from foice_eval.detectors import pretrained

    tokens = {}
    for owner, name in [
        (transformers.AutoConfig, "from_pretrained"),
        (transformers.AutoFeatureExtractor, "from_pretrained"),
        (pretrained, "cached_file"),  # which fetches the weights
    ]:

        def spy(*arguments, owner=owner, original=getattr(owner, name), **keywords):  # noqa: B008
            tokens.setdefault(owner, keywords.get("token"))
            return original(*arguments, **keywords)

        monkeypatch.setattr(owner, name, spy)
    assert "secret" not in str(foice_eval.load_detector(tiny, token="secret").provenance)
    assert list(tokens.values()) == ["secret"] * 3


def test_a_numpy_detector_never_imports_torch(tmp_path):
    script = """if True:
        import sys, foice_eval
        from support import Loudness, speech
        foice_eval.evaluate(Loudness(), sys.argv[1], sys.argv[2])
        foice_eval.score_recording(foice_eval.load_detector(Loudness()), speech()[0])
        print("torch" in sys.modules)
    """
    data = ROOT / "tests/stored/format-1/data"
    assert python("-c", script, data, tmp_path, cwd=ROOT / "tests").split() == ["False"]


def test_help_imports_nothing_heavy():
    script = """if True:
        import sys
        from contextlib import suppress
        from foice_eval.cli import main
        from foice_eval.cli.commands import SUMMARIES
        with suppress(SystemExit):
            main(["--help"])
        is_light = "numpy" not in sys.modules
        for name in SUMMARIES:
            with suppress(SystemExit):
                main([name, "--help"])
        print(is_light, "torch" not in sys.modules)
    """
    assert python("-c", script).split()[-2:] == ["True", "True"]


def test_a_record_of_an_older_format_opens(tmp_path):
    (tmp_path / "record.json").write_text('{"format": 2}')
    assert read_record(tmp_path / "record.json", 3) == {"format": 2}
    with pytest.raises(InputError, match="upgrade"):
        read_record(tmp_path / "record.json", 1)
