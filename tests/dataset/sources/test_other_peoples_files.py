"""Tables and trees that could give a wrong number with no word."""

import json
from pathlib import Path

import pandas as pd
import pytest
from support import speech

from foice_dataset.sources import read_source
from foice_dataset.tables import describe, read_table
from foice_eer_metric import InputError

PEOPLE = ["anna", "bo_lee"]
REAL = [f"real/{person}/talk.wav" for person in PEOPLE]


@pytest.fixture
def read(tmp_path):
    def read(content, need="score", **options):
        (tmp_path / "table.txt").write_text(content, "utf-8")
        return read_table(tmp_path / "table.txt", need, **options)

    return read


@pytest.fixture
def tree(tmp_path):
    def tree(names, tables=(), **options):
        for name, text in {**dict.fromkeys(names, ""), **dict(tables)}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return read_source(tmp_path, **options).clips

    return tree


def test_naming_one_label_leaves_the_other_words_their_meaning(read):
    rows = "id,label,score\na,bonafide,1\nb,real,2\nc,spoof,3\n"
    assert read(rows, real_label="bonafide").labels() == [False, False, True]
    swapped = read(rows, real_label="spoof")
    assert swapped.labels() == [True, True, False]
    assert "spoof as real" in describe(swapped.read_as)


def test_labels_that_name_attacks_name_generators(read):
    table = read("id,label,score\na,bonafide,1\nb,A01,2\nc,A02,3\n", real_label="bonafide")
    assert table.cells("generator")[1:] == ["A01", "A02"]
    assert "generator" not in read("id,label,score\na,1,1\nb,0,2\n", real_label="1").columns


@pytest.mark.parametrize(
    ("header", "whole", "columns"), [("label,score", 1, "label="), ("prediction,confidence", 100, None)]
)
def test_the_confidence_in_a_decision_is_no_score(read, header, whole, columns):
    rows = [f"c{n}.wav,{['real', 'fake'][n % 2]},{whole * (0.6 + n / 20)}" for n in range(6)]
    content, decision = "\n".join([f"file,{header}", *rows]), header.partition(",")[0]
    with pytest.raises(InputError, match=f"columns='decision={decision}"):
        read(content, columns=columns)
    assert read(content, columns=f"decision={decision}").scores().tolist() == [0, 1] * 3


@pytest.mark.parametrize(
    "name", ["audio_len_s", "real_time_factor", "output_duration", "runtime", "silence_ratio", "file_kb"]
)
def test_another_quantity_is_no_score(read, name):
    with pytest.raises(InputError, match="has no scores"):
        read(f"id,label,{name}\na,real,0.2\nb,fake,0.7\n").scores()


def test_a_result_is_the_truth_only_where_it_is_expected(read):
    assert "label" not in read("file,result,score\na,real,0.2\nb,fake,0.7\n").columns
    assert read("file,expected_output\na,real\nb,fake\n", "label").labels() == [False, True]


def test_one_number_is_not_a_value_for_each_class(read):
    with pytest.raises(InputError, match="one column for both classes"):
        read("id,x\na,0.2\nb,0.7\n", columns="score_real=x,score_fake=x")


@pytest.mark.parametrize("name", ["phase", "Subset"])
def test_a_2021_key_with_a_header_keeps_to_eval(read, name):
    assert read(f"trial,label,{name}\na,spoof,progress\nb,spoof,eval\n", "label").default_rows() == [1]


def test_spoofceleb_with_further_columns(read):
    assert read("speaker,file,attack,mos\ns,a.flac,a00,1\ns,b.flac,a01,2\n", "label").labels() == [
        False,
        True,
    ]


@pytest.mark.parametrize("content", ["", "\ufeff"])
def test_an_empty_file_gets_one_message(read, content, caplog):
    with pytest.raises(InputError, match="no rows"):
        read(content)
    assert not caplog.text


def test_the_advice_for_clips_of_one_name_keeps_every_row(foice, tmp_path):
    (tmp_path / "s.csv").write_text("file,label,score\n1.wav,real,0.1\n1.wav,fake,0.9\n")
    assert "id=,path=" in foice("metrics", tmp_path / "s.csv", fails=1)
    result = json.loads(foice("metrics", tmp_path / "s.csv", "--columns", "id=,path=", "--json"))
    assert (result["n_real"], result["n_fake"]) == (1, 1)


@pytest.mark.parametrize(
    ("folder", "take"), [("foice_v2", "CNN"), ("foice/output", "CNN"), ("face2voice", "0"), (".", "0")]
)
def test_foices_people_are_found_in_any_folder(tree, folder, take):
    clips = tree([*REAL, *(Path("fake", folder, f"{person}_{take}.wav") for person in PEOPLE)])
    assert [clip.speaker for clip in clips] == PEOPLE * 2


@pytest.mark.parametrize(("real", "generator"), [("book", "tts"), ("tts", "unknown")])
def test_generators_within_speakers_folders(tree, caplog, real, generator):
    clips = tree(
        [
            f"{top}/{name}/1.wav"
            for who in PEOPLE
            for top, name in [("real", f"{who}/{real}"), ("fake", f"{who}/tts")]
        ]
    )
    assert [(clip.generator, clip.speaker) for clip in clips[:2]] == [(generator, who) for who in PEOPLE]
    assert "same names: anna, bo_lee" in caplog.text


def test_a_corpus_that_was_sorted_names_its_layout(tree, caplog):
    files = (
        ["fake/0.wav", "real/1.wav"],
        {"meta.csv": "file;speaker;label\n0.wav;A;spoof\n1.wav;B;bona-fide\n"},
    )
    tree(*files)
    assert "layout='in-the-wild'" in caplog.text
    assert [clip.speaker for clip in tree(*files, layout="in-the-wild")] == ["A", "B"]


def test_a_source_with_no_real_speech_says_so(tree, caplog):
    tree(["ljspeech_melgan/LJ001-0001_gen.wav"])
    assert "has no real clips" in caplog.text
    assert [clip.id for clip in tree(["LJSpeech/1.wav"], where="Label=Real")] == ["LJSpeech/1.wav"]


def test_one_parquet_file_that_holds_its_audio(tmp_path):
    audio = [{"bytes": speech("real", 1)[0].read_bytes(), "path": name} for name in ("a.wav", "b.wav")]
    pd.DataFrame({"audio": audio, "key": ["bonafide", "spoof"]}).to_parquet(tmp_path / "test.parquet")
    source = read_source(tmp_path / "test.parquet")  # the clips' files last as long as this
    clips = source.clips
    assert [(clip.id, clip.label) for clip in clips] == [("a.wav", "real"), ("b.wav", "fake")]
    assert clips[0].path.read_bytes() == audio[0]["bytes"]


def test_an_audit_of_one_class_gives_no_all_clear(foice, source, tmp_path):
    foice(
        "build",
        source,
        "--where",
        "label=fake",
        "--conditions",
        "clean",
        "--workers",
        1,
        "--out",
        tmp_path / "D",
    )
    assert "No shortcut was looked for" in foice("audit", tmp_path / "D")
