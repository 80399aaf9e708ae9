import threading

import joblib
import numpy as np
import pytest
import torch
from support import save_tiny_classifier, waveforms, write

from foice_eval import load_detector, load_model
from foice_eval.detectors.acceleration.cores import core_count, on_cores

CLIPS = [clip[: 9000 + 999 * index] for index, clip in enumerate(waveforms(count=6))]


@pytest.fixture
def four_cores(monkeypatch):
    before = torch.get_num_threads()
    monkeypatch.setattr(joblib, "cpu_count", lambda: 4)
    torch.set_num_threads(4)
    yield
    torch.set_num_threads(before)


@pytest.mark.parametrize(("items", "threads"), [(1, 4), (2, 2), (4, 1)])
def test_the_cores_are_shared_out_and_work_at_the_same_time(four_cores, items, threads):
    together = threading.Barrier(items, timeout=20)

    def work(item):
        together.wait()
        return item, torch.get_num_threads(), torch.is_grad_enabled()

    with torch.no_grad():
        assert on_cores(work, range(items)) == [(item, threads, False) for item in range(items)]
    counts = [torch.get_num_threads()]
    later = threading.Thread(target=lambda: counts.append(torch.get_num_threads()))
    later.start()
    later.join(20)
    assert counts == [4, 4]


def test_the_quota_and_the_thread_count_both_limit(four_cores, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    assert on_cores(lambda _: torch.get_num_threads(), [0]) == [3] and torch.get_num_threads() == 4
    torch.set_num_threads(1)  # as OMP_NUM_THREADS does
    assert core_count() == 1
    assert set(on_cores(lambda _: threading.get_ident(), range(5))) == {threading.get_ident()}


def test_errors_arrive_and_calls_nest(four_cores):
    with pytest.raises(ZeroDivisionError):
        on_cores(lambda item: 1 / item, [1, 0, 2])
    assert on_cores(lambda row: on_cores(abs, row), [[-1, -2], [], [-3]]) == [[1, 2], [], [3]]


def threads_used(detector):
    seen, logits = set(), detector._logits
    detector._logits = lambda inputs: seen.add(threading.current_thread()) or logits(inputs)
    return detector.score(CLIPS), seen


def test_a_core_for_each_clip_gives_the_same_scores(tiny, four_cores):
    detector = load_detector(tiny, device="cpu")
    alone = [detector.score([clip])[0] for clip in CLIPS]
    scores, threads = threads_used(detector)
    assert scores == pytest.approx(alone, abs=1e-5) and threading.current_thread() not in threads


class Forgetful(torch.nn.Module):
    def forward(self, waveforms):
        self.level = waveforms.std(dim=1)
        return torch.stack([-self.level, self.level], dim=1)


def test_code_that_may_keep_state_stays_on_the_callers_thread(tiny, tmp_path, four_cores):
    hooked = load_model(tiny)
    hooked.projector.register_forward_hook(lambda *_: None)
    conformer = save_tiny_classifier(tmp_path, family="Wav2Vec2Conformer", position_embeddings_type="rotary")
    for source in (Forgetful(), hooked, conformer):
        detector = load_detector(source, device="cpu", fake_label=1)
        assert threads_used(detector)[1] == {threading.current_thread()}


def test_short_recordings_share_a_batch(tiny, tmp_path, foice, monkeypatch):
    from foice_eval.detectors.torch_detector import TorchDetector

    sizes = []
    monkeypatch.setattr(TorchDetector, "score", lambda _, clips, **__: sizes.append(len(clips)) or np.ones(6))
    for index, clip in enumerate(CLIPS):
        write(tmp_path / f"{index}.flac", clip)
    foice("score", tiny, tmp_path, "--no-cache")
    assert sizes == [6]
