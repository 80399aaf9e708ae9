"""Peak memory while a detector loads, as a multiple of its weights. Linux only.

python benchmarks/loading_memory.py                 seeded weights of 315M parameters, in each kind of file
python benchmarks/loading_memory.py antideepfake-small 380    any detector, and the megabytes of its weights

The peak is resident memory, mapped files included, above what the libraries take once they have run.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import safetensors.torch
import torch
import transformers

from foice_eval import load_detector, models

SMALL = {"hidden_size": 256, "intermediate_size": 256, "num_hidden_layers": 1, "conv_dim": [32] * 7}


def seeded_model(encoder=None):
    return models.AntiDeepfakeForAudioClassification(models.AntiDeepfakeConfig(encoder_settings=encoder))


def megabytes(field):
    return int(re.search(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


def measure(source, weights, precision="float32"):
    with tempfile.TemporaryDirectory() as folder:  # so that the libraries' own memory is not counted
        seeded_model(SMALL).save_pretrained(folder)
        load_detector(folder, precision, device="cpu").score([torch.randn(4000).numpy()])
    before = megabytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    detector = load_detector(source, precision, device="cpu")
    loading = megabytes("VmHWM") - before
    detector.score([torch.randn(64_000).numpy()] * 2)
    shares = (each / float(weights) for each in (loading, megabytes("VmHWM") - before))
    print(
        Path(source).name, precision, "loading {:.2f}x, scoring 4 s clips {:.2f}x".format(*shares), flush=True
    )


def write_files(folder):
    model = seeded_model()
    model.save_pretrained(folder / "folder")
    authors = {
        key.replace("xlsr.", "m_ssl.model.").replace("classifier.", "proj_fc."): tensor
        for key, tensor in model.state_dict().items()
    }
    safetensors.torch.save_file(authors, folder / "authors.safetensors")
    torch.save(authors, folder / "authors.pth")
    return 4 * model.num_parameters() / 1e6


def main():
    with tempfile.TemporaryDirectory() as scratch:
        weights = write_files(Path(scratch))
        print(f"{weights:,.0f} MB of weights", flush=True)
        for source, precision in [
            (f"antideepfake:{scratch}/authors.safetensors", "float32"),
            (f"antideepfake:{scratch}/authors.safetensors", "int8"),
            (f"antideepfake:{scratch}/authors.pth", "float32"),
            (f"{scratch}/folder", "float32"),
        ]:
            subprocess.run([sys.executable, __file__, source, str(weights), precision], check=True)


if __name__ == "__main__":
    transformers.logging.disable_progress_bar()
    measure(*sys.argv[1:]) if sys.argv[1:] else main()
