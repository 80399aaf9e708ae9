import csv
import json
import shutil

import numpy as np
import pytest
from support import Loudness, waveforms, write

from foice_eval import InputError, score

DETECTOR = """
from pathlib import Path
import numpy as np

class Level:
    output = "log_odds"

    def score(self, waveforms, sampling_rate):
        log = Path(LOG)
        if log.with_name("stop").exists() and len(log.read_text()) >= 3 + 4:
            raise KeyboardInterrupt
        log.write_text(log.read_text() + "." * len(waveforms))
        if any(len(each) == 17_777 for each in waveforms):
            raise OSError("429 for https://example.invalid/?key=SECRET")
        return [5 if np.std(each) > 0.02 else -5 for each in waveforms]
"""
CHECKS = 3, 5  # the clips that are scored to check the cache, when it is empty and when it is not


@pytest.fixture
def command(tmp_path):
    (tmp_path / "log").touch()
    (tmp_path / "level.py").write_text(DETECTOR.replace("LOG", repr(str(tmp_path / "log"))))
    for row, clip in enumerate(waveforms(count=6)):
        write(tmp_path / f"calls/{row % 2}/{row}.flac", clip[:64_000] * (1 if row % 2 else 0.05))
    return ["score", f"{tmp_path}/level.py:Level", tmp_path / "calls", "--out", tmp_path / "verdicts.csv"]


def rows(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_every_file_gets_a_row_and_an_interrupted_folder_resumes(command, foice, tmp_path):
    (tmp_path / "calls/letter.wav").write_text("Dear reader")
    write(tmp_path / "calls/silence.flac", np.zeros(16_000))
    (tmp_path / "stop").touch()
    foice(*command, fails=130)
    (tmp_path / "stop").unlink()
    assert "8 files: 3 real, 3 fake, 1 no speech, 1 skipped" in foice(*command)
    assert len((tmp_path / "log").read_text()) == 6 + sum(CHECKS)
    table = rows(tmp_path / "verdicts.csv")
    assert [row["verdict"] for row in table] == [*["real"] * 3, *["fake"] * 3, "unreadable", "no speech"]
    assert "not audio" in table[6]["note"] and "silent" in table[7]["note"]
    alone = json.loads(foice(*command[:2], table[3]["file"], "--json", "--no-cache"))["results"][0]
    assert [float(table[3][name]) for name in ("score", "peak_score", "fake_seconds")] == [
        alone[name] for name in ("score", "peak_score", "fake_seconds")
    ]
    assert table[3]["reason"] == alone["reason"] and all(row["reason"] for row in table)


def test_a_failing_file_is_named_and_the_others_are_written(command, foice, tmp_path):
    write(tmp_path / "calls/odd.flac", waveforms()[0][:17_777])
    assert "odd.flac" in foice(*command, fails=1)
    assert [row["verdict"] for row in rows(tmp_path / "verdicts.csv")].count("failed") == 1
    assert "SECRET" not in (tmp_path / "verdicts.csv").read_text()
    assert "1 skipped" in foice(*command, "--skip-failures")
    with pytest.raises(InputError) as raised:
        score(*command[1:3])
    assert raised.value.code == "detector_failed" and len(raised.value.data["verdicts"]["results"]) == 6


def test_short_recordings_share_a_batch_and_copies_are_scored_once(command, tmp_path):
    class Batches(Loudness):
        batch_size, sizes = 8, ()

        def score(self, waveforms, sampling_rate):
            self.sizes += (len(waveforms),)
            return super().score(waveforms)

    shutil.copy(tmp_path / "calls/0/0.flac", tmp_path / "calls/copy.flac")
    detector = Batches()
    assert len(score(detector, tmp_path / "calls", cache=False)["results"]) == 7
    assert sum(detector.sizes) == 6 and max(detector.sizes) >= 4  # four have one length


def test_nothing_to_score_is_refused(tmp_path):
    for files in (tmp_path, [], tmp_path / "missing.wav"):
        with pytest.raises(InputError) as raised:
            score(Loudness(), files, tmp_path / "verdicts.csv")
        assert raised.value.code == "no_audio" and not list(tmp_path.iterdir())


def test_names_stay_text_and_another_table_is_not_overwritten(command, foice, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "calls").rename("=calls")
    foice(*command[:2], "=calls", *command[3:])
    assert rows(tmp_path / "verdicts.csv")[0]["file"].startswith("'=calls")
    first = rows(tmp_path / "verdicts.csv")
    foice(*command[:2], "=calls/0", *command[3:])
    assert rows(tmp_path / "previous/verdicts.csv") == first != rows(tmp_path / "verdicts.csv")
    (tmp_path / "verdicts.csv").write_text("my,notes\n")
    assert "would be lost" in foice(*command[:2], "=calls", *command[3:], fails=1)
    foice(*command[:2], "=calls", *command[3:], "--overwrite")
    assert rows(tmp_path / "verdicts.csv") == first and not (tmp_path / "previous-1").exists()


def test_a_table_of_the_last_release_is_kept(command, foice, tmp_path):
    old = "file,verdict,score,threshold,threshold_source,seconds,fake_spans,detector,note\na.wav,real,-1\n"
    (tmp_path / "verdicts.csv").write_text(old)
    foice(*command)
    assert (tmp_path / "previous/verdicts.csv").read_text() == old
