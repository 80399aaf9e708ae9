import errno
import os
import shutil

import datasets
import numpy as np
import pytest
from support import ROOT, python, speech, stored, waveforms, write

import foice_dataset
from foice_dataset import build
from foice_dataset.storage import shards
from foice_dataset.storage.reader import BuiltDataset
from foice_eer_metric import InputError

CLEAN = {"conditions": ["clean"], "workers": 1}


def test_stock_load_dataset_opens_every_config(source, tmp_path, foice):
    foice("build", source, "--out", tmp_path / "data", "--workers", 1)
    data = str(tmp_path / "data")
    conditions = ("clean", "noisy", "denoised")
    names = {f"{prefix}{name}" for prefix in ("", "world_", "piper_") for name in conditions}
    assert set(datasets.get_dataset_config_names(data)) == names
    rows = datasets.load_dataset(data, "world_denoised", split="test")
    assert rows.column_names == ["id", "audio", "label", "generator", "speaker", "condition", "duration"]
    assert rows.features["label"].names == ["real", "fake"]
    assert list(zip(rows["label"], rows["generator"], strict=True)) == [(0, "real")] * 2 + [(1, "world")] * 2
    streamed = list(datasets.load_dataset(data, "world_clean", split="test", streaming=True))
    assert [row["id"] for row in streamed] == list(rows["id"])
    assert np.array_equal(foice_dataset.waveform(streamed[0]), waveforms()[0])


def test_no_stale_rows_after_a_file_changes(source, tmp_path):
    def first_clips():
        built = datasets.load_dataset(str(build(source, tmp_path / "data", **CLEAN)), "clean", split="test")
        scripted = foice_dataset.load("WORLD_clean", data_dir=source, split="test", workers=1)
        return [foice_dataset.waveform(rows[0]) for rows in (built, scripted)]

    first_clips()
    shutil.copy(speech(count=5)[-1], source / "real/june" / speech()[0].name)
    assert all(np.array_equal(clip, waveforms(count=5)[-1]) for clip in first_clips())
    with pytest.raises(InputError, match="world_clean"):
        foice_dataset.load("foice_clean", data_dir=source, workers=1)


def test_the_classic_script_under_datasets_3(source):
    old = ROOT / ".venv/datasets3"
    if not old.is_dir():
        pytest.skip("`make test` installs datasets 3.6")
    script = f"""if True:
        import datasets, foice_dataset
        rows = datasets.load_dataset(
            {str(ROOT / "foice_dataset/loading_script.py")!r}, "piper_noisy", data_dir={str(source)!r},
            split="test", trust_remote_code=True,
        )
        print(datasets.__version__, len(rows), rows[0]["condition"], len(foice_dataset.waveform(rows[0])))
    """
    output = python("-c", script, env={**os.environ, "PYTHONPATH": str(old)})
    assert output.split() == ["3.6.0", "4", "noisy", str(len(waveforms()[0]))]


def test_workers_and_neighbours_change_no_audio(source, tmp_path):
    def halved(waveform, rng):
        return waveform / 2 + rng.normal(0, 1e-3, len(waveform))

    options = {"conditions": ["noisy", halved], "snr_db": [0, 20]}
    everything = stored(build(source, tmp_path / "two", workers=2, **options))
    assert {clip.condition for clip in everything} == {"noisy_0db", "noisy_20db", "halved"}
    (source / "real/june" / speech()[0].name).unlink()
    fewer = stored(build(source, tmp_path / "one", workers=1, **options))
    assert len(fewer) == len(everything) - 3 and set(fewer) < set(everything)


def test_unreadable_and_overlong_clips_are_named_and_skipped(source, tmp_path, caplog):
    (source / "real/empty.wav").touch()
    (source / "real/letter.mp3").write_text("Dear reader")
    write(source / "real/long.flac", np.zeros(16_000 * 11))
    for _ in ("built", "reused"):
        data = BuiltDataset.open(build(source, tmp_path / "data", max_seconds=10, **CLEAN))
        assert [clip["id"] for clip in data.skipped] == [
            "real/empty.wav",
            "real/letter.mp3",
            "real/long.flac",
        ]
        assert "real/long.flac: longer than the limit of 10 s" in caplog.text
        caplog.clear()
    assert len(stored(data.folder)) == 6


def test_a_full_disk_leaves_the_old_dataset_and_a_rerun_reuses_work(source, tmp_path, monkeypatch):
    data = build(source, tmp_path / "data", **CLEAN)
    before, encode, written = stored(data), shards.encode, []

    def fills_up(waveform):
        written.append(waveform)
        if len(written) == 4:
            raise OSError(errno.ENOSPC, "No space left on device")
        return encode(waveform)

    monkeypatch.setattr(shards, "encode", fills_up)
    with pytest.raises(OSError, match="No space"):
        build(source, data, conditions=["noisy"], workers=1, overwrite=True)
    assert stored(data) == before and len(datasets.load_dataset(str(data), "clean", split="test")) == 6
    build(source, data, conditions=["noisy"], workers=1, overwrite=True)
    assert len(written) == 4 + 4  # the first shard's two clips were not made again
    assert len(list((data / "shards").rglob("*.parquet"))) == 3


def test_out_keeps_what_is_not_ours(source, tmp_path):
    data = build(source, tmp_path / "data", **CLEAN)
    (data / "shards/mine.parquet").write_text("mine")
    with (data / "README.md").open("a") as card:
        card.write("Recorded in our lab.\n")
    build(source, data, conditions=["noisy"], workers=1, overwrite=True)
    assert (data / "shards/mine.parquet").read_text() == "mine"
    assert (data / "README.md").read_text().endswith("Recorded in our lab.\n")
    (tmp_path / "README.md").write_text("My project")
    with pytest.raises(InputError, match="not written by"):
        build(source, tmp_path, **CLEAN)
    assert (tmp_path / "README.md").read_text() == "My project"


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "foice.json").write_text('{"format": 3}')
    with pytest.raises(InputError, match="upgrade"):
        BuiltDataset.open(tmp_path)


@pytest.mark.parametrize(
    "record", ['{"format": 2}', '{"format": 1, "shards": [3]}', '{"format": 1, "shards": 3}']
)
def test_an_incomplete_manifest_is_refused(tmp_path, record):
    (tmp_path / "foice.json").write_text(record)
    with pytest.raises(InputError):
        BuiltDataset.open(tmp_path)


def test_options_that_cannot_apply_are_refused(source, small_data, tmp_path):
    with pytest.raises(TypeError, match="trim_silence"):
        build(source, tmp_path / "data", trim_silenze=True)
    with pytest.raises(InputError, match="adding up to 1"):
        build(source, tmp_path / "data", splits=[60, 20, 20])
    with pytest.raises(InputError, match="built already"):
        foice_dataset.load("clean", small_data, limit=2)
    assert not (tmp_path / "data").exists()


def test_the_sample_is_small_sound_and_says_what_it_is(tmp_path):
    assert sum(path.stat().st_size for path in foice_dataset.SAMPLE.rglob("*") if path.is_file()) <= 8_000_000
    data = build(foice_dataset.SAMPLE, tmp_path, **CLEAN)
    assert BuiltDataset.open(data).generators() == ["griffinlim", "piper", "world"]
    assert "holds no FOICE audio" in (data / "README.md").read_text()
    assert foice_dataset.audit(data)["findings"] == []
