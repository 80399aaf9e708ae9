import threading
from functools import partial

import joblib
import numpy as np
import pytest
import torch
from support import save_tiny_classifier, waveforms

from foice_eval import load_detector, load_model
from foice_eval.detectors.acceleration.devices import core_count, inference, map_rows, on_cores, without_tf32

CPU, OTHER_DEVICE = torch.device("cpu"), torch.device("mps")
CLIPS = [clip[: 13_000 + 999 * index] for index, clip in enumerate(waveforms(count=6))]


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
        assert on_cores(work, range(items), CPU) == [(item, threads, False) for item in range(items)]
    counts = [torch.get_num_threads()]
    later = threading.Thread(target=lambda: counts.append(torch.get_num_threads()))
    later.start()
    later.join(20)
    assert counts == [4, 4]


def test_the_quota_and_the_thread_count_both_limit(four_cores, monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 3)
    assert on_cores(lambda _: torch.get_num_threads(), [0], CPU) == [3] and torch.get_num_threads() == 4
    torch.set_num_threads(1)  # as OMP_NUM_THREADS does
    assert core_count() == 1
    assert set(on_cores(lambda _: threading.get_ident(), range(5), CPU)) == {threading.get_ident()}


def test_errors_arrive_and_calls_nest(four_cores):
    with pytest.raises(ZeroDivisionError):
        on_cores(lambda item: 1 / item, [1, 0, 2], CPU)
    assert on_cores(lambda row: on_cores(abs, row, CPU), [[-1, -2], [], [-3]], CPU) == [[1, 2], [], [3]]


@pytest.mark.parametrize(("items", "parts"), [(1, [25] * 4), (2, [50] * 2), (4, [100])])
def test_a_product_is_split_among_the_cores_of_its_clip(four_cores, items, parts):
    def work(rows):
        return map_rows(lambda part: np.stack([part, np.full(len(part), len(part))], axis=1), rows)

    for result in on_cores(work, [np.arange(100)] * items, CPU):
        assert (
            result[:, 0].tolist() == list(range(100))
            and result[:, 1].tolist() == np.repeat(parts, parts).tolist()
        )
    assert torch.get_num_threads() == 4


@pytest.mark.filterwarnings("ignore:.*autocast")
def test_an_accelerator_is_used_by_one_thread_at_a_time(four_cores):
    assert set(on_cores(lambda _: threading.get_ident(), range(5), OTHER_DEVICE)) == {threading.get_ident()}
    done = []
    other = threading.Thread(target=on_cores, args=(done.append, ["other"], OTHER_DEVICE))
    with inference(OTHER_DEVICE):
        other.start()
        other.join(0.1)
        done.append("first")
    other.join(20)
    assert done == ["first", "other"]


def test_the_tf32_guard_works_beside_the_callers_own_setting(request):
    backends = torch.backends.cudnn.conv, torch.backends.cudnn.rnn, torch.backends.cuda.matmul
    for backend, precision in zip(backends, ["tf32", "ieee", "tf32"], strict=True):
        request.addfinalizer(partial(setattr, backend, "fp32_precision", backend.fp32_precision))
        backend.fp32_precision = precision
    with without_tf32():
        assert [each.fp32_precision for each in backends] == ["ieee"] * 3
    assert [each.fp32_precision for each in backends] == ["tf32", "ieee", "tf32"]


def threads_used(detector):
    seen, logits = set(), detector._logits
    detector._logits = lambda inputs: seen.add(threading.current_thread()) or logits(inputs)
    return detector.score(CLIPS), seen


def test_a_core_for_each_clip_gives_the_same_scores(tmp_path, four_cores):
    wide = save_tiny_classifier(tmp_path, hidden_size=256, initializer_range=0.05)  # its products are split
    detector = load_detector(wide, device="cpu")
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
