import json
import shutil
from pathlib import Path

import datasets
import pyarrow as pa
import pytest
from support import speech, stored, waveforms

from foice_dataset import build
from foice_dataset.audio.coding import decode, to_pcm16
from foice_dataset.clips import Clip
from foice_dataset.sources import read_source
from foice_dataset.splits import assign_splits
from foice_dataset.storage import BuiltDataset
from foice_eer_metric import InputError


def touch(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).touch()
    return root


def described(clips):
    return {clip.id: (clip.generator, clip.speaker, clip.split) for clip in clips}


def test_folders_as_people_keep_them(tmp_path):
    expected = {
        "Real/Zoé B/take 1.WAV": ("real", "Zoé B", None),
        "Real/anna/chapter/1.wav": ("real", "anna", None),
        "bona-fide/1.wav": ("real", "", None),
        "FOICE/anna/1.wav": ("foice", "anna", None),
        "spoof/1.wav": ("unknown", "", None),
        "spoof/anna/1.wav": ("unknown", "anna", None),
        "fake/Speech-T5/1.odd": ("speecht5", "", None),
        "fake/A01/1.wav": ("A01", "", None),
        "spoof/a01/2.wav": ("A01", "", None),
        "Dev/fake/world/bo/1.wav": ("world", "bo", "validation"),
        "Real/Val/1.wav": ("real", "Val", None),
        "genuine/train/cy/1.wav": ("real", "CY", "train"),
        "FOICE/real/1.wav": ("real", "", None),
        "FOICE/fake/CY/1.wav": ("foice", "CY", None),
    }
    touch(
        tmp_path, *expected, ".DS_Store", "Real/._1.wav", "Real/notes.txt", "__MACOSX/Real/1.wav", "LICENSE"
    )
    (tmp_path / "Real/loop").symlink_to(tmp_path)
    assert described(read_source(tmp_path).clips) == expected


def test_audio_of_no_class_is_refused_not_dropped(tmp_path):
    with pytest.raises(InputError, match=r"other/2\.wav.*--protocol"):
        read_source(touch(tmp_path, "real/1.wav", "other/2.wav"))


def test_protocols_find_their_audio_and_a_missing_file_is_named(tmp_path):
    (tmp_path / "flac").mkdir()
    for name, path in zip("abc", speech(count=3), strict=True):
        shutil.copy(path, tmp_path / "flac" / f"{name}.wav")
    (tmp_path / "trn.txt").write_text("S1 a - - bonafide\nS1 b - A01 spoof\n")
    (tmp_path / "eval.csv").write_text("file_name,label\n/elsewhere/c.wav,spoof\n/elsewhere/gone.wav,spoof\n")
    protocols = [f"train={tmp_path / 'trn.txt'}", tmp_path / "eval.csv"]
    data = build(tmp_path, tmp_path / "out", protocols=protocols, conditions=["clean"], workers=1)
    assert [(clip.id, clip.generator, clip.speaker) for clip in stored(data, "train")] == [
        ("a", "real", "S1"),
        ("b", "A01", "S1"),
    ]
    assert [clip.id for clip in stored(data, "test")] == ["/elsewhere/c.wav"]
    assert json.loads((data / "foice.json").read_text())["skipped"][0]["id"] == "/elsewhere/gone.wav"


def test_a_manifest_with_optional_fields(tmp_path):
    records = [
        {"path": "x/1.wav", "label": "real", "speaker": 7, "split": "dev", "text": "Hello"},
        {"path": "y/1.wav", "label": 1, "generator": "FOICE"},
    ]
    (touch(tmp_path, "x/1.wav", "y/1.wav") / "clips.jsonl").write_text("\n".join(map(json.dumps, records)))
    clips = read_source(tmp_path / "clips.jsonl").clips
    assert described(clips) == {"x/1.wav": ("real", "7", "validation"), "y/1.wav": ("foice", "", None)}
    assert clips[0].text == "Hello"


def test_folders_tell_what_a_manifest_leaves_out(tmp_path):
    touch(tmp_path, "real/anna/1.wav", "fake/foice/anna/1.wav")
    by_folder = read_source(tmp_path).clips
    (tmp_path / "metadata.csv").write_text(
        "file_name,label\nreal/anna/1.wav,real\nfake/foice/anna/1.wav,fake\n"
    )
    assert read_source(tmp_path).clips == by_folder


def test_a_missing_clip_is_never_replaced_by_its_namesake(tmp_path):
    touch(tmp_path, "source/fake/anna/1.wav", "real/anna/1.wav")
    (tmp_path / "list.csv").write_text("file,label\nreal/anna/1.wav,real\nfake/anna/1.wav,fake\n")
    fake, real = read_source(tmp_path / "source", [tmp_path / "list.csv"]).clips
    assert fake.path == tmp_path / "source/fake/anna/1.wav" and not real.path.exists()


def test_metadata_names_generators_and_fakes_follow_their_real_clip(tmp_path):
    touch(tmp_path, "real/1.wav", "fake/world/1.flac", "fake/2.wav")
    (tmp_path / "metadata.csv").write_text(
        "file_name,speaker,split,generator\n1.wav,anna,train,\n2.wav,bo,test,FOICE\n"
    )
    assert list(described(read_source(tmp_path).clips).values()) == [
        ("foice", "bo", "test"),
        ("world", "anna", "train"),
        ("real", "anna", "train"),
    ]


def test_arrays_of_pcm_and_of_floats_are_the_same_audio():
    (clip,) = waveforms()
    for array in (clip, to_pcm16(clip)):
        source = datasets.Dataset.from_dict(
            {"audio": [{"array": array.tolist(), "sampling_rate": 16_000}], "label": [0]}
        )
        assert (decode(read_source(source).clips[0].path) == clip).all()


@pytest.mark.parametrize("form", ["object", "saved", "parquet"])
def test_a_datasets_dataset_is_read_by_label_name(tmp_path, form):
    audio = [{"bytes": path.read_bytes(), "path": "same.wav"} for path in speech(count=2)]
    features = datasets.Features(
        {"audio": datasets.Audio(), "label": datasets.ClassLabel(names=["fake", "real"])}
    )
    source = datasets.Dataset(pa.table({"audio": audio, "label": [0, 1]}, features.arrow_schema))
    if form == "saved":
        source.save_to_disk(tmp_path)
    elif form == "parquet":
        source.to_parquet(tmp_path / "train.parquet")
    clips = read_source(source if form == "object" else tmp_path).clips
    assert [(clip.is_fake, clip.path.read_bytes()) for clip in clips] == [
        (True, audio[0]["bytes"]),
        (False, audio[1]["bytes"]),
    ]


def test_a_dataset_leaves_no_copy_of_its_audio(tmp_path, monkeypatch):
    monkeypatch.setenv("FOICE_CACHE", str(tmp_path / "cache"))
    audio = [path.read_bytes() for path in speech(count=3)]
    in_use = read_source(datasets.Dataset.from_dict({"audio": audio[:1], "label": [0]}))
    cache = tmp_path / "cache/audio"
    (cache / "foice-killed").mkdir()
    for left_behind in ("foice-killed/0a1b", "2c3d"):
        (cache / left_behind).write_bytes(audio[0])
    source = datasets.Dataset.from_dict({"audio": audio[1:], "label": [0, 1]})
    data = build(source, tmp_path / "data", conditions=["clean"], workers=1)
    assert BuiltDataset.open(data).clip_counts() == {"real": [1], "unknown": [1]}
    assert list(cache.iterdir()) == [in_use.clips[0].path.parent]
    assert in_use.clips[0].path.read_bytes() == audio[0]
    del in_use
    assert list(cache.iterdir()) == []


def corpus(speakers):
    real = [Clip(f"real/{who}/{who}-{n}.wav", Path(), "real", str(who)) for who in speakers for n in range(3)]
    return real + [Clip(f"fake/foice/{Path(clip.id).stem}.flac", Path(), "foice") for clip in real]


@pytest.mark.parametrize("count", [3, 4, 11, 300])
def test_splits_keep_speakers_apart_and_fakes_with_their_source(count):
    clips = assign_splits(corpus(range(count)), (0.6, 0.2, 0.2))
    assert len({(Path(clip.id).name.split("-")[0], clip.split) for clip in clips}) == count
    assert {clip.split for clip in clips} == {"train", "validation", "test"}
    assert count < 300 or sum(clip.split == "train" for clip in clips) / len(clips) == pytest.approx(
        0.6, abs=0.08
    )


def test_splits_stay_put_as_the_corpus_grows():
    small, large = (
        assign_splits(clips, (0.6, 0.2, 0.2)) for clips in (corpus(range(30)), corpus(range(90))[::-1])
    )
    assert set(small) < set(large)


@pytest.mark.parametrize(
    ("speakers", "shares", "message"), [(2, (0.6, 0.2, 0.2), "too few"), (9, (60, 20, 20), "adding up")]
)
def test_impossible_splits(speakers, shares, message):
    with pytest.raises(InputError, match=message):
        assign_splits(corpus(range(speakers)), shares)


def numbered(speakers):
    return [Clip(f"real/s{who}/00{n}.wav", Path(), "real", f"s{who}") for who in speakers for n in (1, 2)]


def test_a_file_name_that_every_speaker_has_moves_nobody(caplog):
    real, fake = numbered(range(40)), Clip("fake/piper/voice/001.wav", Path(), "piper", "voice")
    assert assign_splits([*real, fake], (0.6, 0.2, 0.2))[:-1] == assign_splits(real, (0.6, 0.2, 0.2))
    said = caplog.text
    assert "many real speakers share" in said and "has 0 of 1 fake and" in said


def test_a_fake_stays_with_the_few_clips_that_it_may_have_come_from():
    shared = [Clip(f"real/{who}/hello.wav", Path(), "real", who) for who in ("3", "8")]
    clips = [*corpus(range(20)), *shared, Clip("fake/foice/hello.wav", Path(), "foice")]
    for seed in range(5):
        assert len({clip.split for clip in assign_splits(clips, (0.6, 0.2, 0.2), seed)[-3:]}) == 1


def test_what_weakens_a_split_is_said(caplog):
    assign_splits(corpus(range(300)), (0.6, 0.2, 0.2))
    assert not caplog.text
    assign_splits([*corpus(range(3)), Clip("fake/x.wav", Path(), "unknown")], (0.6, 0.2, 0.2))
    said = caplog.text
    assert "1 fake(s) name no speaker" in said and "3 of 9 real clips, for a share of 60%" in said


@pytest.mark.parametrize("fake", ["piper/1.wav", "nova/anna/1.wav", "nova/2.wav"])
def test_a_speaker_named_like_a_generator_does_not_erase_it(tmp_path, fake):
    touch(tmp_path, "real/Piper/1.wav", "real/nova/1.wav", "real/anna/2.wav", f"fake/{fake}")
    assert read_source(tmp_path).clips[0].generator == fake.partition("/")[0]


def test_a_given_split_that_lacks_a_class_is_said(tmp_path, caplog):
    read_source(touch(tmp_path, "train/real/1.wav", "train/fake/1.wav", "test/real/2.wav"))
    assert caplog.text == "The source's test split has no fake clips.\n"


def test_an_accent_is_one_speaker_however_it_is_encoded(tmp_path):
    rows = "file,label,speaker\n1.wav,real,Zo\u00e9\n2.wav,real,zoe\u0301\n"
    (touch(tmp_path, "1.wav", "2.wav") / "clips.csv").write_text(rows, "utf-8")
    assert {clip.speaker for clip in read_source(tmp_path / "clips.csv").clips} == {"Zo\u00e9"}
