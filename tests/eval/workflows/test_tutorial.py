"""The commands of docs/tutorial.md as they are printed, with a tiny detector and stand-in fakes."""

import re
import shlex
import shutil

from support import ROOT

from foice_dataset import SAMPLE
from foice_eval import Run


def test_the_tutorial_from_a_folder_of_audio_to_the_table(foice, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for kind in ("real", "fake/piper", "fake/world"):
        for number, path in enumerate(sorted((SAMPLE / "train" / kind).rglob("*.wav"))[:20]):
            folder = tmp_path / "SOURCE" / kind / f"speaker{number // 2}"
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder)
    lines = re.findall(r"^foice (.*)", (ROOT / "docs/tutorial.md").read_text("utf-8"), re.MULTILINE)
    swapped = {"aasist": tiny, "foice": "piper"}
    quicker = {"build": ["--workers", 1], "study": ["--steps", 1, "--batch-size", 2, "--encoder", tiny]}
    printed = {}
    for line in lines:
        command, *words = shlex.split(line)
        if command != "synthesize":  # SpeechT5 needs a download; `world` is the second generator here
            printed[line] = foice(
                command, *(swapped.get(word, word) for word in words), *quicker.get(command, ())
            )
    assert [line.split()[0] for line in printed] == [
        "build",
        "audit",
        "evaluate",
        "study",
        "export",
        "export",
    ]

    study = Run.open("STUDY").study
    assert study["untested"] == []
    assert {(each["training"], each["condition"]) for each in study["findings"]} == {
        (method, condition)
        for method in ("recalibrated", "plain", "expert")
        for condition in ("clean", "noisy", "denoised")
    }
    assert all(each["target"] and each["generators"]["unseen"] == ["world"] for each in study["findings"])
    *_, verdict, table, _ = printed.values()
    assert study["verdict"][0] in " ".join(verdict.split())
    assert "piper (target), clean audio" in table and "world (unseen), denoised audio" in table
    assert "12 real and 12 fake clips, 1 step of 2" in table
    assert table.strip() == (tmp_path / "paper/paper.tex").read_text("utf-8").strip()
