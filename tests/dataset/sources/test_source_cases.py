import json
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from support import ROOT, speech, stored

import foice_dataset
from foice_dataset.audio import decode
from foice_dataset.sources import read_source
from foice_dataset.storage import BuiltDataset
from foice_eer_metric import InputError

CASES = ROOT / "tests/cases"


@pytest.fixture
def built(foice, tmp_path):
    def run(*arguments):
        options = ["--out", tmp_path / "data", "--conditions", "clean", "--workers", 1, "--json"]
        return json.loads(foice("build", *arguments, *options, "--overwrite"))

    return run


@pytest.mark.parametrize(
    ("case", "counts"),
    [
        ("mlaad-folders/src", {"real": 2, "tts_alpha": 2, "tts_beta": 2}),
        ("codecfake-label/src", {"real": 2, "1": 2, "2": 2}),
        ("codecfake-label/auddt_style.csv", {"real": 2, "a01": 2, "a02": 2}),
        ("spoofceleb/src", {"real": 2, "a06": 2, "a07": 2}),
        ("dfadd-folders/src", {"real": 2, "AlphaTTS": 2}),
        ("hub-key-column/src", {"real": 2, "A01": 2}),
    ],
)
def test_corpora_build_as_they_are_downloaded(built, case, counts):
    summary = built(CASES / case)
    assert {name: sum(splits.values()) for name, splits in summary["clips"].items()} == counts
    assert summary["skipped"] == []


def test_a_layout_is_recorded_with_its_columns_and_can_be_chosen(built):
    summary = built(CASES / "mlaad-folders/src")
    assert summary["layout"] == BuiltDataset.open(summary["folder"]).layout == "mlaad"
    assert {clip.extra["language"] for clip in stored(summary["folder"])} == {"de", "en"}
    assert built(CASES / "mlaad-folders/src", "--where", "language=de")["n_fake"] == 2
    plain = built(CASES / "mlaad-folders/src", "--layout", "folders")
    assert plain["layout"] != "mlaad" and "language" not in plain["columns"]
    assert list(plain["clips"]) == ["real", "tts_alpha", "tts_beta"]


def test_a_protocol_with_ids_paths_and_splits(built):
    summary = built(CASES / "id-and-path-protocol/protocol.csv")
    each_split = {"train": 1, "validation": 1, "test": 1}
    assert summary["clips"] == {"real": each_split, "A01": each_split}
    assert summary["read_as"] == BuiltDataset.open(summary["folder"]).read_as
    assert summary["read_as"][0]["columns"]["split"] == "Proportion"


def test_columns_and_labels_can_be_named(built, source, tmp_path):
    shutil.copytree(source / "real/june", tmp_path / "audio")
    first, second = sorted(path.name for path in (tmp_path / "audio").iterdir())
    table = tmp_path / "audio/list.csv"
    table.write_text(f"take,label,verdict,maker\n{first},fake,1,-\n{second},real,0,tts\n")
    roles = "id=take,label=verdict"
    for arguments in (
        [table, "--columns", roles, "--columns", "generator=4", "--real-label", "1"],
        [table.parent, "--protocol", table, "--key-columns", f"{roles},generator=4", "--fake-label", "0"],
    ):
        summary = built(*arguments)
        clips = [(clip.id, clip.generator, clip.extra["source_label"]) for clip in stored(summary["folder"])]
        assert clips == [(first, "real", "fake"), (second, "tts", "real")]
        assert summary["read_as"][0]["labels"] == {"1": "real", "0": "fake"}
    rows = foice_dataset.load(
        "tts_clean", table, "test", columns=f"{roles},generator=4", real_label="1", workers=1
    )
    assert list(zip(rows["id"], rows["label"], strict=True)) == [(first, 0), (second, 1)]


SEGMENTS = CASES / "segments-in-manifest"


@pytest.mark.parametrize(
    ("manifest", "expected"),
    [
        ("one_each", {"call1.flac": (1, 0.5), "call2.flac": (0, 0.5)}),
        (
            "two_each",
            {
                "call1.flac#0-1": (0, 1),
                "call1.flac#1-1.5": (1, 0.5),
                "call2.flac#0-0.5": (0, 0.5),
                "call2.flac#0.5-1.5": (1, 1),
            },
        ),
    ],
)
def test_a_manifest_of_segments(built, manifest, expected):
    clips = stored(built(SEGMENTS / f"{manifest}.jsonl")["folder"])
    assert {clip.id: (clip.label, clip.extra["duration"]) for clip in clips} == expected
    fake = next(clip for clip in clips if clip.label)
    assert np.allclose(decode(fake.audio), decode(SEGMENTS / "call1.flac")[16_000:], atol=2**-15)


@pytest.mark.parametrize(
    ("header", "times", "options", "seconds"),
    [
        ("Start;End", "0,25;1", [], 0.75),
        ("start_ms;duration_ms", "250;500", [], 0.5),
        ("onset;offset", "00:00.5;00:01", [], 0.5),
        ("from;to", "0.5;1", ["--columns", "offset=from,end=to"], 0.5),
        ("offset;duration", "0.5;0.5", ["--columns", "offset="], 1.5),
        ("begin_time;end_time", "100;101.5", [], 1.5),  # cut already
        ("t_start;t_end", "0.5;1", [], 0.5),
        ("snr;offset", "1;0.5", [], 1),
        ("snr;start", "1;0.5", [], 1.5),
        ("snr;duration", "1;0.5", [], 1.5),
        ("offset;duration", "0;500", [], None),  # milliseconds that do not say so
    ],
)
def test_segments_as_people_write_them(built, tmp_path, header, times, options, seconds):
    for name in ("call1.flac", "call2.flac"):
        shutil.copy(SEGMENTS / name, tmp_path)
    (tmp_path / "m.csv").write_text(f"file;label;{header}\ncall1.flac;fake;{times}\ncall2.flac;real;;\n")
    summary = built(tmp_path / "m.csv", *options)
    assert [clip.extra["duration"] for clip in stored(summary["folder"])] == [1.5, *[seconds] * bool(seconds)]
    assert summary["n_skipped"] == (seconds is None)


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        (["split-column-name/audio-data", "--protocol", "split-column-name/meta.csv"], 2),
        (["audiofolder-splits/src"], 1),
    ],
)
def test_train_rows_stay_out_of_test(built, monkeypatch, arguments, count):
    monkeypatch.chdir(CASES)
    each_split = {"train": count, "test": count}
    assert built(*arguments)["clips"] == {"real": each_split, "unknown": each_split}


@pytest.mark.parametrize("arguments", [["data"], ["data/wav.scp", "--protocol", "data/utt2lab"]])
def test_a_kaldi_folder(built, monkeypatch, arguments):
    monkeypatch.chdir(CASES / "kaldi-folder")
    clips = stored(built(*arguments)["folder"])
    assert [(clip.id, clip.label) for clip in clips] == [("utt0", 0), ("utt2", 0), ("utt1", 1), ("utt3", 1)]


def test_kaldi_splits_with_segments_speakers_and_texts(built, tmp_path):
    for split, call in (("train", "call1"), ("eval_2021", "call2")):
        files = {
            "wav.scp": f"rec {SEGMENTS / call}.flac",
            "segments": f"{split}-a rec 0 0.5\n{split}-b rec 0.5 -1",
            "utt2spk": f"{split}-a {call}\n{split}-b {split}-b",
            "utt2label": f"{split}-a 0\n{split}-b 1",
            "utt2attack": f"{split}-b A01",
            "text": f"{split}-a Good day",
        }
        (tmp_path / "recipe/data" / split).mkdir(parents=True)
        for name, text in files.items():
            (tmp_path / "recipe/data" / split / name).write_text(text)
    clips = stored(built(tmp_path / "recipe")["folder"], "test")
    assert [(clip.generator, clip.speaker, clip.extra["duration"], clip.extra["text"]) for clip in clips] == [
        ("real", "call2", 0.5, "Good day"),
        ("A01", "", 1, None),
    ]


def test_a_command_in_wav_scp_is_never_run(tmp_path):
    (tmp_path / "wav.scp").write_text(f"a touch {tmp_path / 'ran'} |\n")
    with pytest.raises(InputError) as error:
        read_source(tmp_path)
    assert error.value.code == "piped_command" and not (tmp_path / "ran").exists()


@pytest.mark.parametrize("names", [["bonafide", "spoof"], None])
def test_a_parquet_corpus_of_the_hub(built, tmp_path, names):
    """Its form is that of the Speech Anti-Spoofing Arena's corpora."""
    corpus = tmp_path / "corpus"
    (corpus / "data").mkdir(parents=True)
    label = {"_type": "ClassLabel", "names": names} if names else {"_type": "Value", "dtype": "int64"}
    described = {"info": {"features": {"audio": {"_type": "Audio"}, "label": label}}}
    for number, path in enumerate(speech(count=2)):
        row = {"path": f"{number}.wav", "audio": {"bytes": path.read_bytes(), "path": None}, "label": number}
        table = pa.Table.from_pylist([{**row, "notes": json.dumps({"utterance_id": number})}])
        table = table.replace_schema_metadata({"huggingface": json.dumps(described)})
        pq.write_table(table, corpus / f"data/test-0000{number}-of-00002.parquet")
    (corpus / "README.md").write_text("A corpus.")
    clips = stored(built(corpus)["folder"], "test")
    assert [(clip.id, clip.label) for clip in clips] == [("0.wav", 0), ("1.wav", 1)]
    assert np.array_equal(decode(clips[0].audio), decode(speech()[0]))
