import json
import shutil

import datasets
import pyarrow as pa
import pytest
from support import speech, stored, waveforms

from foice_dataset import build
from foice_dataset.audio.coding import decode, to_pcm16
from foice_dataset.clips import MAX_GENERATORS
from foice_dataset.sources import read_source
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
    shutil.copy(speech()[0], tmp_path / "odd.ending")
    with pytest.raises(InputError) as error:
        read_source(touch(tmp_path, "real/1.wav", "other/2.wav"))
    assert error.value.data == {"files": ["odd.ending", "other/2.wav"]}


def test_a_stray_wav_scp_does_not_hide_the_folders(tmp_path):
    (touch(tmp_path, "real/a.wav", "fake/b.wav") / "wav.scp").write_text("a real/a.wav\nb fake/b.wav\n")
    assert [clip.label for clip in read_source(tmp_path).clips] == ["fake", "real"]


def test_leftovers_of_a_download_are_no_clips(tmp_path, caplog):
    touch(tmp_path, "real/1.wav", "fake/2.wav", "corpus.tar.gz", "fake/best.ckpt", "Makefile", "x/y.weights")
    assert [clip.id for clip in read_source(tmp_path).clips] == ["fake/2.wav", "real/1.wav"]
    assert "Makefile, x/y.weights" in caplog.text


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
    fake, real = read_source(tmp_path / "source", protocols=[tmp_path / "list.csv"]).clips
    assert fake.path == tmp_path / "source/fake/anna/1.wav" and not real.path.exists()


def test_an_id_that_fits_two_folders_of_the_protocols_name_is_refused(tmp_path):
    (touch(tmp_path, "a/test/1.wav", "b/test/1.wav") / "test.csv").write_text("file,label\n1.wav,real\n")
    with pytest.raises(InputError, match="could mean"):
        read_source(tmp_path, protocols=[tmp_path / "test.csv"])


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
        found = read_source(source)
        assert (decode(found.clips[0].path) == clip).all()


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
    found = read_source(source if form == "object" else tmp_path)
    assert [(clip.is_fake, clip.path.read_bytes()) for clip in found.clips] == [
        (True, audio[0]["bytes"]),
        (False, audio[1]["bytes"]),
    ]


def test_a_dataset_leaves_no_copy_of_its_audio(tmp_path, monkeypatch):
    monkeypatch.setenv("FOICE_CACHE", str(tmp_path / "cache"))
    audio = [path.read_bytes() for path in speech(count=3)]
    in_use = read_source(datasets.Dataset.from_dict({"audio": audio[:1], "label": [0]}))
    cache = tmp_path / "cache/audio"
    (cache / "foice-killed").mkdir()
    (cache / "foice-killed/0a1b").write_bytes(audio[0])
    source = datasets.Dataset.from_dict({"audio": audio[1:], "label": [0, 1]})
    data = build(source, tmp_path / "data", conditions=["clean"], workers=1)
    assert BuiltDataset.open(data).clip_counts() == {"real": [1], "unknown": [1]}
    assert list(cache.iterdir()) == [in_use.clips[0].path.parent]
    assert in_use.clips[0].path.read_bytes() == audio[0]
    del in_use
    assert list(cache.iterdir()) == []


@pytest.mark.parametrize("fake", ["piper/1.wav", "nova/anna/1.wav", "nova/2.wav"])
def test_a_speaker_named_like_a_generator_does_not_erase_it(tmp_path, fake):
    touch(tmp_path, "real/Piper/1.wav", "real/nova/1.wav", "real/anna/2.wav", f"fake/{fake}")
    assert read_source(tmp_path).clips[0].generator == fake.partition("/")[0]


def test_a_given_split_that_lacks_a_class_is_said(tmp_path, caplog):
    read_source(touch(tmp_path, "train/real/1.wav", "train/fake/1.wav", "test/real/2.wav"))
    assert caplog.messages == ["The source's test split has no fake clips."]


def test_an_accent_is_one_speaker_however_it_is_encoded(tmp_path):
    rows = "file,label,speaker\n1.wav,real,Zo\u00e9\n2.wav,real,zoe\u0301\n"
    (touch(tmp_path, "1.wav", "2.wav") / "clips.csv").write_text(rows, "utf-8")
    assert {clip.speaker for clip in read_source(tmp_path / "clips.csv").clips} == {"Zo\u00e9"}


def test_each_split_may_have_its_own_metadata(tmp_path):
    for split, speaker in (("train", "anna"), ("test", "bo")):
        touch(tmp_path, f"{split}/real/1.wav", f"{split}/fake/2.wav")
        (tmp_path / split / "metadata.csv").write_text(
            f"file_name,speaker\nreal/1.wav,{speaker}\n2.wav,tts\n"
        )
    assert [clip.speaker for clip in read_source(tmp_path).clips] == ["tts", "bo", "tts", "anna"]


@pytest.mark.parametrize(
    ("tables", "splits"),
    [
        ({"my_train.csv": ["a/1.wav"], "eval.csv": ["b/2.wav"]}, ["train", "test"]),
        ({"all.csv": ["Test/1.wav", "train/2.wav"]}, ["test", "train"]),
        ({"train.csv": ["train/1.wav", "train/2.wav"]}, [None, None]),
    ],
)
def test_names_of_tables_and_folders_give_splits(tmp_path, tables, splits):
    for name, files in tables.items():
        (touch(tmp_path, *files) / name).write_text("".join(f"{file},real\n" for file in files))
    found = read_source(tmp_path, protocols=[tmp_path / name for name in tables])
    assert [clip.split for clip in found.clips] == splits


def test_numbers_that_contradict_the_folders_are_refused_until_explained(tmp_path):
    (touch(tmp_path, "real/a.wav", "fake/b.wav") / "m.csv").write_text(
        "file,label\nreal/a.wav,1\nfake/b.wav,0\n"
    )
    with pytest.raises(InputError) as error:
        read_source(tmp_path / "m.csv")
    assert error.value.code == "labels_contradict_folders"
    for real_label, labels in ((1, ["fake", "real"]), (0, ["real", "fake"])):
        assert [clip.label for clip in read_source(tmp_path / "m.csv", real_label=real_label).clips] == labels


def test_a_manifest_without_labels_gets_them_from_a_protocol(tmp_path):
    (touch(tmp_path, "x.wav", "y.wav") / "m.csv").write_text("id,path,speaker\nu1,x.wav,anna\nu2,y.wav,bo\n")
    (tmp_path / "key.txt").write_text("u1 bonafide\nu2 spoof\n")
    found = read_source(tmp_path / "m.csv", protocols=[f"dev={tmp_path / 'key.txt'}"])
    assert described(found.clips) == {
        "x.wav": ("real", "anna", "validation"),
        "y.wav": ("unknown", "bo", "validation"),
    }


@pytest.mark.parametrize("where", ["vocoder=HiFi", "generator=hifi", "attack=hifi"])
def test_choosing_fakes_keeps_the_real_clips(tmp_path, where):
    rows = "file,label,attack,vocoder\na.wav,real,-,\nb.wav,fake,hifi,hifi\nc.wav,fake,mel,mel\n"
    (touch(tmp_path, "a.wav", "b.wav", "c.wav") / "m.csv").write_text(rows)
    assert [clip.id for clip in read_source(tmp_path / "m.csv", where=where).clips] == ["a.wav", "b.wav"]


def test_too_many_generators_are_refused_before_any_audio_is_read(tmp_path):
    rows = [f"{row}.wav,fake,g{row}" for row in range(MAX_GENERATORS + 1)]
    (touch(tmp_path, "0.wav") / "m.csv").write_text("\n".join(["file,label,generator", *rows]))
    with pytest.raises(InputError) as error:
        read_source(tmp_path / "m.csv")
    assert error.value.code == "too_many_generators"
    assert len(read_source(tmp_path / "m.csv", where="generator=g0,g1").clips) == 2
