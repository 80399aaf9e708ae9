import os
import shutil
import tempfile

# Set before the libraries read them, so that no test sees or fills a user's caches. Models stay shared.
_CACHES = tempfile.TemporaryDirectory(prefix="foice-tests-")
for _name in ("FOICE_CACHE", "HF_DATASETS_CACHE", "HF_MODULES_CACHE", "HF_METRICS_CACHE"):
    os.environ[_name] = f"{_CACHES.name}/{_name}"
# Test processes run side by side. With a thread pool each, they would spend their time waiting for cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

import pytest  # noqa: E402
from support import SHARED, save_tiny_classifier, speech  # noqa: E402

from foice_dataset import SAMPLE, build  # noqa: E402
from foice_eval.cli import main  # noqa: E402


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


def pytest_collection_modifyitems(config, items):
    """These tests are deselected, since a skip would count under --no-skips."""
    unwanted = [] if "hub" in config.option.markexpr else _marked(items, "hub")
    if need_gpu := _marked(items, "gpu"):
        import torch

        unwanted += [] if torch.cuda.is_available() else need_gpu
    config.hook.pytest_deselected(items=unwanted)
    items[:] = [item for item in items if item not in unwanted]


def _marked(items, marker):
    return [item for item in items if item.get_closest_marker(marker)]


def _without_skip(report, config):
    if report.skipped and config.getoption("no_skips"):
        report.outcome, report.longrepr = "failed", f"Skipped under --no-skips: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _without_skip((yield), item.config)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _without_skip((yield), collector.config)


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "data").is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return SHARED


@pytest.fixture
def foice(capsys):
    """Run the command line in this process. Returns its output, or its error where `fails` is expected."""

    def run(*arguments, fails=0):
        capsys.readouterr()
        code = main([str(argument) for argument in arguments])
        output = capsys.readouterr()
        assert code == fails, output.err
        return output.err if fails else output.out

    return run


@pytest.fixture
def source(tmp_path):
    """Two real clips and two of each of two generators."""
    for folder, kind in (("real", "real"), ("fake/world", "fake/world"), ("fake/piper", "fake/piper")):
        (tmp_path / "source" / folder / "june").mkdir(parents=True)
        for path in speech(kind, 2):
            shutil.copy(path, tmp_path / "source" / folder / "june")
    return tmp_path / "source"


@pytest.fixture(scope="session")
def small_data(tmp_path_factory):
    """A few clips of each speaker of the sample, in its three splits, clean and noisy."""
    root = tmp_path_factory.mktemp("small")
    for folder in {path.parent for path in SAMPLE.rglob("*.wav")}:
        target = root / "source" / folder.relative_to(SAMPLE)
        target.mkdir(parents=True)
        for path in sorted(folder.iterdir())[: 8 if folder.name == "june" else 3]:
            shutil.copy(path, target)
    return build(root / "source", root / "data", conditions=["clean", "noisy"], workers=1)


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    return save_tiny_classifier(tmp_path_factory.mktemp("models") / "tiny")
