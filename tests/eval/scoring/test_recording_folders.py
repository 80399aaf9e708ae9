import csv
import json

import numpy as np
import pytest
from support import waveforms, write

DETECTOR = """
from pathlib import Path
import numpy as np

class Level:
    output = "log_odds"

    def score(self, waveforms, sampling_rate):
        log = Path(LOG)
        if log.with_name("stop").exists() and log.read_text():
            raise KeyboardInterrupt
        log.write_text(log.read_text() + "." * len(waveforms))
        return [np.nan if len(each) == 7777 else np.log10(np.std(each)) + 1.5 for each in waveforms]
"""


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
    assert (tmp_path / "log").read_text() == "." * 4
    (tmp_path / "stop").unlink()
    assert "3 real, 3 fake, 1 no speech, 1 skipped" in foice(*command)
    assert (tmp_path / "log").read_text() == "." * 6
    table = rows(tmp_path / "verdicts.csv")
    assert [row["verdict"] for row in table] == [*["real"] * 3, *["fake"] * 3, "unreadable", "no speech"]
    assert "not audio" in table[6]["note"] and "silent" in table[7]["note"]
    alone = json.loads(foice(*command[:2], table[3]["file"], "--json", "--no-cache"))["results"][0]
    assert float(table[3]["score"]) == alone["score"]


def test_a_failing_file_is_named_and_the_others_are_written(command, foice, tmp_path):
    write(tmp_path / "calls/odd.flac", waveforms()[0][:7777])
    assert "odd.flac" in foice(*command, fails=1)
    assert [row["verdict"] for row in rows(tmp_path / "verdicts.csv")].count("failed") == 1
    assert "1 skipped" in foice(*command, "--skip-failures")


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
