import http.server
import importlib
import json
import re
import runpy
import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
import yaml
from scipy.special import expit
from support import ROOT, Loudness, python, speech, waveforms

from foice_eer_metric import InputError
from foice_eval import evaluate, finetune, load_detector, score_recording, study
from foice_eval.app.menu import Menu
from foice_eval.detectors.loading import store_detector
from foice_eval.detectors.spec import DetectorSpec

DATA = ROOT / "tests/stored/format-1/data"
CLIPS = [clip[: 5000 + 4000 * index] for index, clip in enumerate(waveforms(count=3))]
QUICK = {"on": "piper", "steps": 3, "batch_size": 4, "learning_rate": 1e-2}
NET = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, width=4):
        super().__init__()
        self.width = width
        self.filters, self.drop, self.head = nn.Conv1d(1, width, 32, 16), nn.Dropout(), nn.Linear(width, 2)

    def forward(self, waveforms):
        return self.head(self.drop(self.filters(30 * waveforms[:, None]).abs().mean(2)))

def trained():
    net = Net(6)
    net.load_state_dict(torch.load(__file__.replace("tiny_net.py", "best.pth")))
    return net

instance = trained() if __import__("os").path.exists(__file__.replace("tiny_net.py", "best.pth")) else None
"""
AUTHORS = """
import torch
from utils import GAIN

class Model(torch.nn.Module):
    def __init__(self, d_args, device="cpu"):
        super().__init__()
        self.output = torch.nn.Linear(d_args.pop("bands"), 2)
        self.floor = d_args["floor"]

    def forward(self, x):
        from parts.pooling import pool
        hidden = GAIN * pool(x, self.output.in_features) + self.floor
        return hidden, self.output(hidden)
"""
LEVEL = """
import numpy as np

class Level:
    output = "log_odds"

    def __init__(self, weights=None):
        self.gain = np.load(weights) if weights else 1.0

    def score(self, waveforms, sampling_rate):
        return [self.gain * len(each) / sampling_rate / 10 for each in waveforms]
"""


def save(path, text=None, **keys):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(yaml.safe_dump(keys) if text is None else text)
    return path


def expected(net, clips=CLIPS):
    with torch.no_grad():
        return [float(net.eval()(torch.from_numpy(clip)[None]).diff()) for clip in clips]


def export(net, path, length=None, batch=1):
    axes = {} if length else {"dynamic_axes": {"x": {0: "clips", 1: "samples"}}}
    torch.onnx.export(
        net.eval(), (torch.zeros(batch, length or 800),), path, input_names=["x"], dynamo=False, **axes
    )


@pytest.fixture
def net(tmp_path, monkeypatch):
    """A trained module, imported as its user would. Its files are in the working folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(save("tiny_net.py", NET).resolve().parent)
    torch.manual_seed(1)
    module = importlib.import_module("tiny_net").Net(6)
    torch.save(module.state_dict(), "best.pth")
    save(
        "mine.yaml",
        name="mine",
        model="tiny_net.py:Net",
        arguments={"width": 6},
        checkpoint="best.pth",
        fake_index=1,
    )
    yield module
    del sys.modules["tiny_net"]


def author(folder, gain):
    save(folder / "model.py", AUTHORS)
    save(folder / "utils.py", f"GAIN = {gain}")
    save(
        folder / "parts/pooling.py", "def pool(x, bands):\n    return x.view(len(x), bands, -1).abs().mean(2)"
    )
    state = {
        "module.output.weight": torch.tensor([[1.0] * 4, [0.0] * 4]),
        "module.output.bias": torch.zeros(2),
    }
    torch.save({"state_dict": state, "epoch": 3, "eer": np.float64(0.1)}, folder / "best.pth")
    settings = "checkpoint: best.pth\ninput_samples: 8000\noutput_index: 1\nfake_index: 0\n"
    return save(folder / "it.yaml", "model: model.py:Model\narguments: {bands: 4, floor: 1e-3}\n" + settings)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_every_route_gives_the_same_scores(net, foice):
    export(net, "net.onnx")
    save("elsewhere/onnx.yml", model="../net.onnx", real_index=0)
    run = evaluate(net, DATA, fake_label=1).scores
    recording = score_recording(load_detector(net, fake_label=1), speech()[0])["score"]
    flag = ["--fake-label", 1]
    routes = {"tiny_net.py:trained": flag, "tiny_net:instance": ["--real-label", 0], "net.onnx": flag}
    for source, flags in (routes | {"mine.yaml": [], "elsewhere/onnx.yml": []}).items():
        labels = {"fake_label": 1} if flags else {}
        assert load_detector(source, **labels).score(CLIPS) == pytest.approx(expected(net), abs=1e-5)
        scores = evaluate(source, DATA, **labels).scores
        assert scores.score.tolist() == pytest.approx(run.score.tolist(), abs=1e-5)
        printed = json.loads(foice("score", source, *speech(), *flags, "--json"))
        assert printed["results"][0]["score"] == pytest.approx(recording, abs=1e-5)
        stored = store_detector(DetectorSpec(source, **labels), Path("stored")).rename("moved")
        assert load_detector(stored).score(CLIPS) == pytest.approx(expected(net), abs=1e-5)
        shutil.rmtree(stored)
    assert load_detector(net, fake_index=1).score(CLIPS) == pytest.approx(expected(net), abs=1e-5)
    assert load_detector("mine.yaml").parameters == 6 * 33 + 14
    assert load_detector("mine.yaml", "bfloat16").score(CLIPS) == pytest.approx(expected(net), abs=0.05)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_an_onnx_file_of_fixed_shape_with_its_weights_beside_it(net):
    import onnx

    export(net, "net.onnx", length=6000, batch=2)
    onnx.save(
        onnx.load("net.onnx"), "net.onnx", save_as_external_data=True, location="net.data", size_threshold=99
    )
    before = load_detector("net.onnx", fake_label=1).provenance
    stored = store_detector(DetectorSpec("net.onnx", fake_label=1), Path("stored"))
    Path("net.data").write_bytes(bytes(Path("net.data").stat().st_size))
    assert load_detector("net.onnx", fake_label=1).provenance != before
    fitted = [np.resize(clip, 6000) for clip in CLIPS]
    assert load_detector(stored).score(CLIPS) == pytest.approx(expected(net, fitted), abs=1e-5)


def test_two_authors_files_work_unedited_in_one_process(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "utils", np)  # the user has a `utils` too
    first, second = (load_detector(author(tmp_path / str(gain), gain)) for gain in (1, 3))
    level = np.array([4 * np.abs(np.resize(clip, 8000)).mean() for clip in CLIPS])
    for detector, gain in ((first, 1), (second, 3), (first, 1)):
        assert detector.score(CLIPS) == pytest.approx(gain * level + 4e-3, abs=1e-5)
    assert sys.modules["utils"] is np and "parts" not in sys.modules


def test_a_checkpoint_from_a_gpu_loads(net, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(torch.serialization, "location_tag", lambda storage: "cuda:0")
        torch.save(net.state_dict(), "best.pth")
    assert b"cuda:0" in Path("best.pth").read_bytes()
    save("tiny_net.py", NET.partition("def trained")[0])
    assert load_detector("mine.yaml").score(CLIPS) == pytest.approx(expected(net), abs=1e-5)


def test_the_cache_is_keyed_by_code_arguments_weights_and_settings(tmp_path):
    described = author(tmp_path / "a", 1)
    seen = [load_detector(described).provenance]
    assert load_detector(author(tmp_path / "b", 1)).provenance == seen[0]
    for file, old, new in [
        ("utils.py", "1", "2"),
        ("it.yaml", "1e-3", "2e-3"),
        ("it.yaml", "8000", "4000"),
        ("it.yaml", "fake_index: 0", "fake_index: 1"),
        ("it.yaml", "checkpoint: best.pth", ""),
    ]:
        save(described.parent / file, (described.parent / file).read_text().replace(old, new))
        assert load_detector(described).provenance not in seen
        seen.append(load_detector(described).provenance)


def test_the_fake_class_and_the_scale_are_never_guessed(net, foice):
    assert "fake_index" in foice("score", "tiny_net.py:trained", *speech(), fails=1)
    margin = torch.nn.Linear(2, 1, bias=False)
    margin.weight.data = torch.tensor([[-1.0, 1.0]])
    probability = torch.nn.Sequential(net, margin, torch.nn.Sigmoid())
    with pytest.raises(InputError, match=r"outside \[0, 1\]"):
        load_detector(torch.nn.Sequential(net, torch.nn.LogSoftmax(1)), fake_index=1, output="probability")
    for settings in ({}, {"real_index": 0}):
        with pytest.raises(InputError, check=lambda error: error.code == "unclear_output"):
            load_detector(probability, **settings).score(CLIPS)
    for module, settings, sign in [
        (probability, {"output": "probability"}, 1),
        (probability, {"output": "probability", "real_index": 0}, -1),
        (torch.nn.Sequential(net, torch.nn.Softmax(1)), {"fake_index": 1}, 1),
        (torch.nn.Sequential(net, torch.nn.LogSoftmax(1)), {"fake_index": 0}, -1),
    ]:
        assert sign * load_detector(module, **settings).score(CLIPS) == pytest.approx(expected(net), abs=1e-4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"fake_idx": 1}, "`fake_idx` is not a known key.*`fake_index`"),
        ({"fake_index": True}, "`fake_index` should be a valid integer"),
        ({"fake_label": 0}, "both by label and by index"),
        ({"revision": 1.10}, "`revision` should be a valid string"),
        ({"input_samples": 10**11}, "`input_samples` should be less"),
        ({"padding": "zero"}, "'repeat' or 'zeros'"),
        ({"fake_index": 2}, "does not fit the number of values"),
        ({"sampling_rate": "16k"}, "`sampling_rate` should be a valid integer"),
        ({"arguments": {"width": 5}}, "the shape differs for filters.weight"),
        ({"arguments": {"widht": 6}}, "unexpected keyword argument 'widht'"),
        ({"checkpoint": "tiny_net.py"}, "state dict"),
        ({"model": "tiny_net.py:Nett"}, "has no Nett; it defines Net"),
        ({"model": "gone.py:Net"}, "gone.py is not a file"),
        ({"model": "no_such_module:Net"}, "no module no_such_module"),
        ({"input_samples": 8}, r"failed on .*tiny_net.py, line \d+"),
    ],
)
def test_mistakes_are_named(net, keys, message):
    with pytest.raises(InputError, match=message):
        load_detector(save("wrong.yaml", **yaml.safe_load(Path("mine.yaml").read_text()) | keys))


def test_a_tuple_needs_its_index(tmp_path):
    described = author(tmp_path, 1)
    save(described, described.read_text().replace("output_index: 1", ""))
    with pytest.raises(InputError, match=r"1: shape \(1, 2\).*output_index"):
        load_detector(described)


def test_the_yaml_file_applies_to_an_object_with_score(tmp_path):
    save(tmp_path / "level.py", LEVEL)
    np.save(tmp_path / "gain.npy", 2.0)
    keys = {"sampling_rate": 8000, "input_samples": 8000, "output": "probability"}
    described = save(tmp_path / "it.yaml", model="level.py:Level", arguments={"weights": "gain.npy"}, **keys)
    detector = load_detector(described)
    assert expit(detector.score(CLIPS)) == pytest.approx([0.2] * 3)
    stored = store_detector(described, tmp_path / "stored")
    assert load_detector(stored).score(CLIPS) == pytest.approx(detector.score(CLIPS))
    np.save(tmp_path / "gain.npy", 3.0)
    assert load_detector(described).provenance != detector.provenance


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_numpy_and_onnx_detectors_never_import_torch(net):
    export(net, "net.onnx")
    save("level.py", LEVEL)
    script = """if True:
        import sys, foice_eval
        foice_eval.evaluate(["level:Level", "net.onnx"], sys.argv[1], fake_label=1)
        print("torch" in sys.modules)
    """
    assert python("-c", f"import sys; sys.path.append({str(ROOT)!r})\n{script}", DATA).split() == ["False"]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "peft", None)
    with pytest.raises(InputError, match=r"eval\[peft\]"):
        load_detector(ROOT / "tests/cases/peft-adapter/adapter")


def test_the_vendor_of_the_docs_outlasts_failures_and_is_paid_once(small_data, tmp_path, monkeypatch):
    requests = []

    class Service(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            samples = np.frombuffer(self.rfile.read(int(self.headers["Content-Length"])), np.float32)
            requests.append(self.headers["X-Key"])
            self.send_response(503 if len(requests) % 2 else 200)
            self.end_headers()
            self.wfile.write(json.dumps({"fake": expit(Loudness().score([samples])[0].item())}).encode())

    (code,) = re.findall(
        r"```py\n(import urllib3.*?)```", (ROOT / "docs/own-detectors.md").read_text(), re.DOTALL
    )
    save(tmp_path / "vendor.py", code)
    monkeypatch.setenv("VENDOR_KEY", "key")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Service) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        described = save(
            tmp_path / "it.yaml", model="vendor.py:Vendor", arguments={"url": url, "api_key": "${VENDOR_KEY}"}
        )
        try:
            first, paid = evaluate(described, small_data).scores.score.tolist(), len(requests)
            again = evaluate(described, small_data).scores.score.tolist()
        finally:
            server.shutdown()
    assert first == again == pytest.approx(evaluate(Loudness(), small_data).scores.score.tolist(), abs=1e-6)
    assert set(requests) == {"key"}
    # Every other request fails. Beyond the clips, only a few are sent as a check.
    assert len(first) <= paid / 2 <= len(first) + 3 and (len(requests) - paid) / 2 <= 5 < len(first) / 2


@pytest.mark.parametrize("method", ["plain", "retain"])
def test_a_fine_tuned_module_opens_alone_and_says_what_code_it_needs(small_data, tmp_path, method):
    described, code = author(tmp_path / "code", 1), tmp_path / "code/model.py"
    tuned = finetune(described, small_data, tmp_path / "out", method=method, **QUICK).rename(
        tmp_path / "moved"
    )
    before = load_detector(described).score(CLIPS)
    described.unlink()
    code.with_name("best.pth").unlink()
    detector = load_detector(tuned)
    assert "piper" in detector.generators_seen and 0 < np.abs(detector.score(CLIPS) - before).max() < 0.5
    assert json.loads((tuned / "training.json").read_text())["code"]["model"] == "model.py:Model"
    assert "utils.py" in (tuned / "README.md").read_text().replace("\\", "")
    save(code.with_name("utils.py"), "GAIN = 1  # a comment changes no score")
    assert load_detector(tuned).score(CLIPS) == pytest.approx(detector.score(CLIPS))
    save(code.with_name("utils.py"), "GAIN = 2")
    with pytest.raises(InputError, check=lambda error: error.code == "changed_code"):
        load_detector(tuned)
    save(tuned / "detector.yaml", re.sub(".*trial_score.*", "", (tuned / "detector.yaml").read_text()))
    assert load_detector(tuned).score(CLIPS) != pytest.approx(detector.score(CLIPS))
    code.unlink()
    with pytest.raises(InputError, match=r"needs the code .*model.py:Model, which is gone"):
        load_detector(tuned)


def test_a_module_from_python_is_trained_and_left_as_it_was(net, small_data):
    before = expected(net)
    net.train().fake_index = 1
    tuned = finetune(net, small_data, "tuned", **QUICK)
    assert net.training and all(each.requires_grad and each.grad is None for each in net.parameters())
    assert expected(net) == before != pytest.approx(load_detector(tuned).score(CLIPS), abs=1e-3)
    assert yaml.safe_load((tuned / "detector.yaml").read_text())["arguments"] == {"width": 6}
    assert load_detector(store_detector(net, Path("s"))).score(CLIPS) == pytest.approx(before)


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_a_module_that_cannot_be_built_again(net, small_data, monkeypatch):
    module = torch.nn.Sequential(net, torch.nn.utils.weight_norm(torch.nn.Linear(2, 2)))
    with pytest.raises(InputError, match="cannot be stored"):
        store_detector(DetectorSpec(module, fake_label=1), Path("stored"))
    tuned = finetune(module, small_data, "tuned", fake_label=1, method="retain", **QUICK)
    scores = load_detector(tuned).score(CLIPS)
    monkeypatch.setattr("foice_eval.detectors.custom.modules.REMEMBERED", {})  # as in another process
    with pytest.raises(InputError, match=r"Add `model: FILE\.py:NAME`"):
        load_detector(tuned)
    layers = "Net(6), nn.utils.weight_norm(nn.Linear(2, 2))"
    save(
        tuned / "make.py",
        f"{NET}\ndef make():\n    return nn.Sequential({layers})".replace("instance =", "#"),
    )
    save(tuned / "detector.yaml", "model: make.py:make\n" + (tuned / "detector.yaml").read_text())
    assert load_detector(tuned).score(CLIPS) == pytest.approx(scores)


def test_an_object_from_python_is_stored_only_if_its_class_builds_it(tmp_path):
    stored = store_detector(Loudness(), tmp_path / "a")
    assert load_detector(stored).score(CLIPS) == pytest.approx(Loudness().score(CLIPS))
    changed = runpy.run_path(str(save(tmp_path / "level.py", LEVEL)))["Level"]()
    changed.gain = 5.0
    with pytest.raises(InputError, match="cannot be stored"):
        store_detector(changed, tmp_path / "b")


def test_a_study_of_a_module_and_the_refusal_of_what_only_scores(net, tiny, small_data):
    run = study("mine.yaml", small_data, "study", encoder=str(tiny), **QUICK)
    assert {row["training"] for row in run.results} == {"base", "recalibrated", "plain", "expert"}
    with pytest.raises(InputError, check=lambda error: error.code == "not_trainable"):
        study(["mine.yaml", "support:Loudness"], small_data, "refused", methods=["plain"], **QUICK)
    assert not Path("refused/checkpoints").exists()


def test_a_hub_id_and_a_visitor_never_run_code(tiny, tmp_path, monkeypatch):
    """The library's own cache stands in for the Hub."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    code = str(save(tmp_path / "marker.py", "open('ran', 'w').close()")) + ":Net"

    def publish(name, files, start=None):
        folder = tmp_path / f"models--lab--{name}/snapshots" / ("a" * 40)
        save(folder.parents[1] / "refs/main", folder.name)
        if start:
            shutil.copytree(start, folder)
        for file, values in files.items():
            save(folder / file, json.dumps(values))
        return f"lab/{name}"

    adapter = ROOT / "tests/cases/peft-adapter/adapter"
    lora = {"peft_type": "LORA", "target_modules": ["q_proj"], "base_model_name_or_path": str(tiny)}
    importing = {"adapter_config.json": lora | {"megatron_config": {"a": 1}, "megatron_core": "marker"}}
    ours = publish("ours", {"detector.yaml": {"model": code}})
    local = save(tmp_path / "local/detector.yaml", model=code).parent
    refused = [ours, publish("importing", importing, adapter)]
    for index, base in enumerate((code, str(local), ours)):
        files = {"adapter_config.json": lora | {"base_model_name_or_path": base}}
        refused.append(publish(f"base{index}", files, adapter))
    offered = Menu(["aasist"], allow_any_hub_model=True)
    for name in refused:
        for load in (load_detector, offered.get):
            with pytest.raises(InputError):
                load(name)
    mixed = publish("mixed", {"detector.yaml": {"model": code}, **importing}, tiny)
    assert offered.get(mixed).score(CLIPS) == pytest.approx(load_detector(tiny).score(CLIPS))
    with pytest.raises(InputError, match="not offered"):
        offered.get(code)
    assert not (tmp_path / "ran").exists()
    with pytest.raises(InputError, match="has no Net"):
        load_detector(local)
    assert (tmp_path / "ran").exists()


def test_the_operators_list_takes_every_kind_and_shows_no_path(net, tmp_path):
    sources = [str(tmp_path / "mine.yaml"), f"{save(tmp_path / 'level.py', LEVEL)}:Level", "owner/model"]
    offered = Menu(sources, allow_any_hub_model=False)
    assert offered.names[::2] == ["mine", "owner/model"] and "/" not in offered.names[1]
    assert offered.get("mine").score(CLIPS) == pytest.approx(expected(net), abs=1e-5)
    assert offered.get(offered.names[1]).score([np.zeros(16_000)]) == pytest.approx([0.1])
