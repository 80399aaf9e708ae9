import shutil
from pathlib import Path

import datasets
import pytest
from support import ROOT, speech

from foice_dataset.sources import LAYOUTS, read_source
from foice_dataset.splits import assign_splits
from foice_eer_metric import InputError

CASES = ROOT / "tests/cases"
MLAAD = "path|language|duration|model_name|architecture|transcript\n./fake/{}|{}|1.5|x/y|vits|Hi"

# For each corpus: its tables, and its audio with (generator, speaker, split, extra).
CORPORA = {
    "asvspoof2019": (
        {
            "LA/cm/ASVspoof2019.LA.cm.train.trn.txt": "LA_01 LA_T_1 - - bonafide\nLA_01 LA_T_2 - A01 spoof",
            "LA/cm/ASVspoof2019.LA.cm.dev.trl.txt": "LA_02 LA_D_1 - A02 spoof",
            "LA/cm/ASVspoof2019.LA.cm.eval.trl.txt": "LA_03 LA_E_1 - A07 spoof",
            "LA/asv/ASVspoof2019.LA.asv.dev.gi.trl.txt": "LA_02 LA_D_1 A02 spoof",
        },
        {
            "LA/ASVspoof2019_LA_train/flac/LA_T_1.flac": ("real", "LA_01", "train", {}),
            "LA/ASVspoof2019_LA_train/flac/LA_T_2.flac": ("A01", "LA_01", "train", {}),
            "LA/ASVspoof2019_LA_dev/flac/LA_D_1.flac": ("A02", "LA_02", "validation", {}),
        },
    ),
    "asvspoof2021": (
        {
            "keys/DF/CM/trial_metadata.txt": "S1 DF_E_1 mp3 vcc2020 T1 spoof notrim eval unknown - - - -\n"
            "S1 DF_E_2 mp3 vcc2020 T1 spoof notrim progress unknown - - - -",
            "keys/LA/ASV/trial_metadata.txt": "S1 DF_E_1 alaw tx A07 spoof notrim eval",
        },
        {"flac/DF_E_1.flac": ("T1", "S1", "test", {"codec": "mp3", "source": "vcc2020", "phase": "eval"})},
    ),
    "asvspoof5": (
        {
            "ASVspoof5.dev.track_1.tsv": "D_1 D_01 F - - - AC1 A14 spoof -\n"
            "D_2 D_02 M - - - - bonafide bonafide -"
        },
        {
            "flac_D/D_01.flac": ("A14", "D_1", "validation", {"gender": "F"}),
            "flac_D/D_02.flac": ("real", "D_2", "validation", {"gender": "M"}),
        },
    ),
    "in-the-wild": (
        {"release/meta.csv": "file,speaker,label\n0.wav,A B,spoof\n1.wav,C,bona-fide"},
        {"release/0.wav": ("unknown", "A B", "test", {}), "release/1.wav": ("real", "C", "test", {})},
    ),
    "mlaad": (
        {
            "fake/de/alpha/meta.csv": MLAAD.format("de/alpha/a.wav", "de"),
            "fake/en/beta/meta.csv": MLAAD.format("en/beta/a.wav", "en"),
        },
        {
            "fake/de/alpha/a.wav": ("alpha", "", None, {"language": "de", "architecture": "vits"}),
            "fake/en/beta/a.wav": ("beta", "", None, {"language": "en"}),
            "fr_FR/male/gilles/book/wavs/a.wav": (
                "real",
                "gilles",
                None,
                {"language": "fr", "gender": "male"},
            ),
            "real/de/book/a.wav": ("real", "", None, {"language": "de"}),
            "real/en_US/by_book/female/mary/b/wavs/a.wav": ("real", "mary", None, {"language": "en"}),
        },
    ),
    "wavefake": (
        {},
        {
            "generated_audio/ljspeech_hifiGAN/LJ1_gen.wav": ("ljspeech_hifiGAN", "ljspeech", None, {}),
            "generated_audio/jsut_melgan/B1_gen.wav": ("jsut_melgan", "jsut", None, {"corpus": "jsut"}),
            "LJSpeech-1.1/wavs/LJ1.wav": ("real", "ljspeech", None, {"corpus": "ljspeech"}),
        },
    ),
    "fake-or-real": (
        {},
        {
            "for-norm/for-norm/training/fake/1.wav": ("unknown", "", "train", {"version": "for-norm"}),
            "for-2sec/for-2seconds/testing/real/1.wav": ("real", "", "test", {"version": "for-2seconds"}),
        },
    ),
    "spoofceleb": (
        {
            "metadata/evaluation.csv": "file,speaker,attack\na00/id1/u.flac,id1,a00\na06/id1/u.flac,id1,a06",
            "metadata/development.csv": "file,speaker,attack\na06/id1/u.flac,id1,a06",
            "metadata/train.csv": "file,speaker,attack\na00/id1/u.flac,id1,a00",
        },
        {
            "flac/evaluation/a00/id1/u.flac": ("real", "id1", "test", {}),
            "flac/evaluation/a06/id1/u.flac": ("a06", "id1", "test", {}),
            "flac/train/a00/id1/u.flac": ("real", "id1", "train", {}),
        },
    ),
    "codecfake": (
        {"label/dev.txt": "u.wav real 0\nF01_u.wav fake 1", "label/C7.txt": "u.wav fake 7"},
        {
            "dev/u.wav": ("real", "", "validation", {}),
            "dev/F01_u.wav": ("1", "", "validation", {}),
            "test/C7/u.wav": ("7", "", "test", {}),
        },
    ),
    "dfadd": (
        {},
        {
            "DATASET_GradTTS/valid/p226_001_GradTTS.flac": ("GradTTS", "p226", "validation", {}),
            "DATASET_VCTK_BONAFIDE/test/p227_001.wav": ("real", "p227", "test", {}),
        },
    ),
    "foice": (
        {},
        {
            "output/anna_b_0.wav": ("foice", "anna_b", None, {}),
            "output/anna_b_CNN.wav": ("foice", "anna_b", None, {}),
            "real/anna_b_talk.wav": ("real", "anna_b", None, {}),
            "real/bo/take_1.wav": ("real", "bo", None, {}),
        },
    ),
}


def write(root, files):
    for name, text in (files if isinstance(files, dict) else dict.fromkeys(files, "")).items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


@pytest.mark.parametrize("name", LAYOUTS)
def test_a_corpus_as_it_is_downloaded(tmp_path, caplog, name):
    tables, expected = CORPORA[name]
    source = read_source(write(write(tmp_path, tables), list(expected)))
    assert source.layout == name and f"as {name}" in caplog.text
    clips = {clip.path.relative_to(tmp_path).as_posix(): clip for clip in source.clips}
    assert clips.keys() == expected.keys()
    for file, (*described, extra) in expected.items():
        assert [clips[file].generator, clips[file].speaker, clips[file].split] == described
        assert extra.items() <= clips[file].extra.items()
    assert read_source(tmp_path, layout=name.upper()) == source


def test_a_layout_by_name(tmp_path):
    write(tmp_path, ["anna_0.wav", "anna_1.wav"])
    with pytest.raises(InputError, match="`layout`"):
        read_source(tmp_path)
    assert {(clip.generator, clip.speaker) for clip in read_source(tmp_path, layout="foice").clips} == {
        ("foice", "anna")
    }
    with pytest.raises(InputError, match="not laid out as dfadd; expected folders"):
        read_source(tmp_path, layout="dfadd")
    with pytest.raises(InputError, match="expected one of asvspoof2019"):
        read_source(tmp_path, layout="asv")


def test_codecfakes_real_clips_count_once(tmp_path):
    for part, real in (("C1", "vctk"), ("C2", "vctk"), ("A1", "audiocaps")):
        listing = f"u.wav real 0\nv.wav real 0\nF_u.wav fake {part[1]}"
        write(tmp_path, {f"label/{part}.txt": listing, f"{part}/u.wav": real, f"{part}/F_u.wav": part})
    write(tmp_path, {"C2/v.wav": "only here"})
    clips = read_source(tmp_path).clips
    assert [clip.id for clip in clips if not clip.is_fake] == ["A1/u.wav", "C1/u.wav", "C2/v.wav"]
    assert sum(clip.is_fake for clip in clips) == 3
    assert [clip.id for clip in read_source(tmp_path, where="part=C2").clips] == [
        "C2/F_u.wav",
        "C2/u.wav",
        "C2/v.wav",
    ]


def test_repeated_real_files_count_once_through_protocols_and_manifests(tmp_path):
    rows = ["file,label"]
    for part in ("C1", "C2"):
        listing = f"u.wav real 0\nv.wav real 0\nF_u.wav fake {part[1]}"
        write(tmp_path, {f"label/{part}.txt": listing, f"test/{part}/u.wav": "vctk"})
        write(tmp_path, {f"test/{part}/v.wav": part, f"test/{part}/F_u.wav": part})
        rows += [f"test/{part}/{row}" for row in ("u.wav,real", "v.wav,real", "F_u.wav,fake")]
    write(tmp_path, {"all.csv": "\n".join(rows)})
    for found in (
        read_source(tmp_path, protocols=sorted(tmp_path.glob("label/*"))),
        read_source(tmp_path / "all.csv"),
    ):
        real = [clip.path.read_text() for clip in found.clips if not clip.is_fake]
        assert sorted(real) == ["C1", "C2", "vctk"] and len(found.clips) == 5


def test_wavefakes_second_copy_is_left_out(tmp_path):
    folder = "common_voices_prompts_from_conformer_fastspeech2_pwg_ljspeech"
    assert len(read_source(write(tmp_path, [f"{folder}/generated/gen_0.wav"])).clips) == 1
    clips = read_source(write(tmp_path, [f"{folder}/gen_0.wav"])).clips
    assert [clip.id for clip in clips] == [f"{folder}/gen_0.wav"]


def test_the_versions_of_fake_or_real_are_never_pooled(tmp_path):
    write(tmp_path, ["for-norm/testing/real/1.wav", "for-rerec/testing/real/1.wav"])
    with pytest.raises(InputError) as error:
        read_source(tmp_path)
    assert error.value.code == "several_versions"
    assert len(read_source(tmp_path, where="version=for-norm").clips) == 1


def test_the_distances_of_asvspoof_2021_pa_are_no_generators(tmp_path):
    key = "S1 PA_E_1 R1 M1 D1 - - - - bonafide notrim eval\nS1 PA_E_2 R1 M1 d1 r1 m1 s2 c2 spoof notrim eval"
    write(write(tmp_path, {"keys/PA/CM/trial_metadata.txt": key}), ["flac/PA_E_1.flac", "flac/PA_E_2.flac"])
    real, fake = read_source(tmp_path).clips
    assert (fake.generator, fake.extra["att_to_spk"], fake.extra["att_to_asv"]) == ("unknown", "c2", "d1")
    assert (real.extra["asv_distance"], fake.extra["asv_distance"]) == ("D1", "-")


def test_mlaad_by_architecture(tmp_path):
    write(write(tmp_path, CORPORA["mlaad"][0]), list(CORPORA["mlaad"][1]))
    clips = read_source(tmp_path, columns="generator=architecture").clips
    assert {clip.generator for clip in clips} == {"vits", "real"}


def test_foices_flat_files_keep_each_person_in_one_split(tmp_path):
    people = [f"id{number}" for number in range(12)]
    write(tmp_path, [f"real/{person}/{person}-talk.wav" for person in people])
    write(tmp_path, [f"fake/foice/{person}_{take}.wav" for person in people for take in range(5)])
    clips = assign_splits(read_source(tmp_path).clips, (0.6, 0.2, 0.2))
    assert sorted(speaker for speaker, _ in {(clip.speaker, clip.split) for clip in clips}) == sorted(people)
    assert not any(clip.speaker for clip in read_source(tmp_path, layout="folders").clips if clip.is_fake)


@pytest.mark.parametrize("real", [["real/anna/take_1.wav", "real/bo/line_2.wav"], []])
def test_other_numbered_names_are_not_people(tmp_path, real):
    fakes = [Path(name).name for name in real] or ["clip_1.wav", "clip_2.wav"]
    write(tmp_path, [*real, *(f"fake/foice/{name}" for name in fakes)])
    assert [clip.speaker for clip in read_source(tmp_path).clips if clip.is_fake] == ["", ""]


def test_a_protocol_with_ids_and_paths():
    folder = CASES / "id-and-path-protocol"
    source = read_source(folder, protocols=[folder / "protocol.csv"])
    assert [clip.split for clip in source.clips] == ["train"] * 2 + ["validation"] * 2 + ["test"] * 2
    assert source.clips[1].extra == {"source_id": "Demo-u1", "duration": "0.25"}
    assert source.read_as[0]["columns"]["split"] == "Proportion"
    clip = read_source(folder / "protocol.csv", columns="id=ID").clips[1]
    assert (clip.id, clip.path) == ("Demo-u1", folder / "audio/u1.wav")


def test_the_user_overrules_a_manifest(tmp_path):
    write(tmp_path, {"a.wav": "", "b.wav": "", "m.csv": "wav,kind,who,Gender\na.wav,1,007,f\nb.wav,0,x,m\n"})
    with pytest.raises(InputError, match="key_columns='label="):
        read_source(tmp_path, protocols=[tmp_path / "m.csv"])
    real, fake = read_source(tmp_path / "m.csv", columns="label=kind,speaker=3", real_label="1").clips
    assert (real.is_fake, real.speaker, real.extra, fake.is_fake) == (False, "007", {"gender": "f"}, True)


def test_other_phases_of_asvspoof_2021_on_request(tmp_path):
    write(write(tmp_path, CORPORA["asvspoof2021"][0]), ["flac/DF_E_1.flac", "flac/DF_E_2.flac"])
    assert [clip.id for clip in read_source(tmp_path, where="phase=progress").clips] == ["DF_E_2"]
    with pytest.raises(InputError, match="they have eval, progress"):
        read_source(tmp_path, where={"phase": ["hidden"]})


def test_a_datasets_source_is_read_like_any_table():
    rows = {"audio": [b"1", b"2"], "system_id": ["-", "A01"], "key": [0, 1], "age": [30, 41]}
    real, fake = read_source(datasets.Dataset.from_dict(rows)).clips
    assert (real.generator, fake.generator, fake.extra) == ("real", "A01", {"age": "41"})


@pytest.mark.parametrize("form", ["streamed", "folder"])
def test_a_dataset_that_is_backed_by_csv(tmp_path, form):
    paths = [Path(shutil.copy(path, tmp_path)) for path in speech(count=2)]
    write(tmp_path, {"set/train.csv": f"audio,label,corpus\n{paths[0]},real,x\n{paths[1]},fake,y\n"})
    source = tmp_path / "set"
    if form == "streamed":
        source = datasets.load_dataset(str(source), streaming=True)
    found = {clip.path: (clip.is_fake, clip.extra["corpus"]) for clip in read_source(source).clips}
    assert found == {paths[0]: (False, "x"), paths[1]: (True, "y")}
