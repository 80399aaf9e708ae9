"""wav2vec2-base on one 4 s clip under other runtimes. Needs: pip install openvino"""

import io
from functools import partial

import numpy as np
import onnxruntime
import openvino
import torch
import transformers
from timing import race

from foice_eval.detectors.classifiers.pretrained import PretrainedClassifier
from foice_eval.detectors.options import LoadOptions
from foice_eval.detectors.torch_detector import infer


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, samples):
        return self.model(samples).logits


def fresh_model():
    torch.manual_seed(0)  # for the new head
    return transformers.AutoModelForAudioClassification.from_pretrained("facebook/wav2vec2-base-960h")


@torch.no_grad()
def main():
    plain, clip = Logits(fresh_model()).eval(), torch.randn(1, 64_000)
    exported = io.BytesIO()
    axes = {"input_names": ["samples"], "dynamic_axes": {"samples": {1: "time"}}}
    torch.onnx.export(plain, (clip,), exported, dynamo=False, **axes)
    session = onnxruntime.InferenceSession(exported.getvalue())
    contestants = {
        "eager float32": lambda: plain(clip),
        "ONNX Runtime float32": lambda: session.run(None, {"samples": clip.numpy()})[0],
    }
    core, cpu, extractor = openvino.Core(), torch.device("cpu"), transformers.Wav2Vec2FeatureExtractor()
    for dtype, hint in ((torch.float32, "f32"), (torch.bfloat16, "bf16")):
        ours = PretrainedClassifier("", fresh_model(), extractor, LoadOptions(fake_label=1))
        ours.accelerate(cpu, dtype)
        vino = core.compile_model(
            core.read_model(exported.getvalue()), "CPU", {"INFERENCE_PRECISION_HINT": hint}
        )
        compiled = torch.compile(
            Logits(fresh_model()).eval().to(dtype), dynamic=True, options={"freezing": True}
        )
        contestants |= {
            f"ours {hint}": partial(infer, ours.model, {"input_values": clip}, cpu, dtype),
            f"OpenVINO {hint}": lambda vino=vino: vino(clip.numpy())[0],
            f"torch.compile {hint}": lambda compiled=compiled, dtype=dtype: compiled(clip.to(dtype)).float(),
        }
    seconds, logits = race(contestants, rounds=9)
    for name in contestants:
        error = np.abs(np.asarray(logits[name]) - logits["eager float32"].numpy()).max()
        print(f"{name:22} {seconds['eager float32'] / seconds[name]:5.2f}x  largest difference {error:.1e}")


if __name__ == "__main__":
    main()
