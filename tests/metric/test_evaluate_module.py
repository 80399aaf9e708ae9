import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import evaluate
import pytest
import torch
from support import ROOT, python, waveforms
from transformers import AutoModelForAudioClassification, Trainer, TrainingArguments

from foice_eer_metric import compute_metrics, measure

SCORES, LABELS = [0.1, 0.4, 0.7, 0.3, 0.6, 0.8, 0.9], ["real"] * 3 + ["fake"] * 4


@pytest.fixture
def metric(monkeypatch):
    monkeypatch.chdir(ROOT)
    return evaluate.load("foice_eer")


def test_compute_equals_the_plain_function(metric):
    options = {"method": "nearest", "intervals": True}
    assert metric.compute(predictions=SCORES, references=LABELS, **options) == measure(
        SCORES, LABELS, **options
    )


def test_batches_keep_float64_and_mix_types(metric):
    metric.add_batch(predictions=[0], references=[False])
    metric.add_batch(predictions=[0.99999998], references=["Real"])
    metric.add(prediction=0.99999999, reference=1)
    result = metric.compute(predictions=[1], references=[1])
    assert (result["eer"], result["n_real"], result["n_fake"]) == (0, 2, 2)


def test_batches_of_logits(metric):
    metric.add_batch(predictions=torch.tensor([[0.0, 2], [3, 1]]), references=torch.tensor([0, 1]))
    assert metric.compute(fake_index=0)["accuracy"] == 1


def test_combine(metric):
    combined = evaluate.combine({"a": metric, "b": evaluate.load("foice_eer")})
    combined.add_batch(predictions=SCORES[:-1], references=LABELS[:-1])
    combined.add(prediction=SCORES[-1], reference=LABELS[-1])
    result = combined.compute()
    assert result["a_eer"] == result["b_eer"] == pytest.approx(1 / 3)


def test_two_processes(metric, tmp_path):
    def share(rank):
        module = type(metric)(num_process=2, process_id=rank, cache_dir=str(tmp_path), experiment_id="two")
        return module, module.compute(predictions=SCORES[rank::2], references=LABELS[rank::2])

    with ThreadPoolExecutor(2) as pool:
        (_, first), (_, second) = pool.map(share, (0, 1))
    assert (first["eer"], second) == (pytest.approx(1 / 3), None)


def test_in_a_trainer(tiny, tmp_path):
    clips = [{"input_values": clip[:8000], "labels": row % 2} for row, clip in enumerate(waveforms(count=4))]
    arguments = TrainingArguments(str(tmp_path), use_cpu=True, report_to="none")
    trainer = Trainer(
        AutoModelForAudioClassification.from_pretrained(tiny), arguments, compute_metrics=compute_metrics
    )
    output = trainer.predict(clips)
    assert output.metrics["test_EER"] == measure(output.predictions, [0, 1, 0, 1], warn=False)["eer"]


def test_offline_from_any_folder_and_as_a_copy_of_its_folder(foice, tmp_path):
    foice("register")
    shutil.copytree(ROOT / "foice_eer_metric", tmp_path / "copy" / "foice_eer_metric")
    script = """if True:
        import sys, evaluate
        for path in ("copy/foice_eer_metric", "foice_eer"):
            print(evaluate.load(path).compute(predictions=[0.1, 0.9], references=[0, 1])["eer"])
            print("foice_eer_metric" in sys.modules)
    """
    offline = {**os.environ, "HF_HUB_OFFLINE": "1", "HF_EVALUATE_OFFLINE": "1"}
    assert python("-c", script, cwd=tmp_path, env=offline).split() == ["0.0", "False", "0.0", "True"]
