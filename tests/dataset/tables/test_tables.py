import pytest

from foice_dataset.tables import match, read_table
from foice_eer_metric import InputError

CLEAN = "id,label,score\né 1.wav,real,-1.5\nb.wav,fake,2.25\nc.wav,fake,3\n"


def table(tmp_path, content, need="score"):
    (tmp_path / "table.csv").write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / "table.csv", need)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")),
        *(CLEAN.replace(",", separator) for separator in ("\t", ";", "|", ", ")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r", ",\n", "\n\n,,\n  \n")),
        CLEAN.replace(",", ";").replace(".5", ",5").replace(".25", ",25"),
        CLEAN.replace("-1.5", '"\u22121,5"').replace("2.25", '"2,25"'),
        CLEAN.replace("id,label,score", " File Name ,LABEL,CM-Score").replace("real", "Bona-Fide"),
        CLEAN.replace("id,label,score", "utt,truth,my_model"),
        CLEAN.replace("-", "\u2212"),
        CLEAN.replace("real", "0").replace("fake", "1"),
        CLEAN.partition("\n")[2],
        "Scores of our model\n\n" + CLEAN.partition("\n")[2],
        "sep=,\nScores, second try,\nYear,2024\nSpeaker,all\n\n" + CLEAN,
        "# made by us\n" + CLEAN + "id,label,score\n",
        "\n".join(
            f'{{"ID": "{name}", "label": {label}, "score": {score}}}'
            for name, label, score in (("é 1.wav", "false", -1.5), ("b.wav", "true", 2.25), ("c.wav", 1, 3))
        ),
    ],
)
def test_a_file_as_people_save_it(tmp_path, content):
    read = table(tmp_path, content)
    assert read.ids() == ["é 1.wav", "b.wav", "c.wav"]
    assert (read.labels(), read.scores().tolist()) == ([False, True, True], [-1.5, 2.25, 3])


@pytest.mark.parametrize(
    "header", ["id,gold,predicted_label,hard_pred,fake_score", "id,label,decision,prediction,prob_fake"]
)
def test_a_detectors_decisions_are_neither_labels_nor_scores(tmp_path, header):
    read = table(tmp_path, f"{header}\na,real,fake,1,0.8\nb,fake,real,0,0.3\n")
    assert (read.labels(), read.scores().tolist()) == ([False, True], [0.8, 0.3])


def test_decimal_commas_between_spaces(tmp_path):
    read = table(tmp_path, "a.wav 0,53\nb.wav -1,5\n")
    assert (read.ids(), read.scores().tolist()) == (["a.wav", "b.wav"], [0.53, -1.5])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("id,score\n", "no rows"),
        (CLEAN.replace("2.25", "2,25"), "line 3: expected 3 cells and found 4"),
        (CLEAN.replace("2.25", ""), "line 3: the score of b.wav"),
        (CLEAN.replace("-1.5", "(1.5)"), "line 2: the score of"),
        (CLEAN.replace("2.25", "NaN"), "line 3: the score of b.wav"),
        (CLEAN.replace("2.25", '"2,250"'), "line 3.*decimal mark"),
        (CLEAN.replace("b.wav,fake", "b.wav,maybe"), "line 3: the label is 'maybe'"),
        (CLEAN.replace("b.wav", '"b.wav'), "quote"),
        ("a,0,53\nb,1,20\n", "2 columns of numbers"),
        ("id,truth,label,score\na,real,fake,1\n", "labels that disagree"),
        ("a real fake 1\nb fake fake 2\n", "labels that disagree"),
        ('[{"id": "a", "score": 1}', "not valid JSON"),
        ("a 0.1\nb\nc 0.3\n", "line 2"),
        ("a N/A\nb 0.2\nc 0.3\n", "line 1"),
        ("id,one,two\na,1.5,2.5\nb,1.5,2.5\n", "one, two could be the score"),
        (b"PK\x03\x04\x00\x00\x81\x8d\x00", "not a text table"),
    ],
)
def test_an_ambiguous_file_names_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read = table(tmp_path, content)
        read.scores()
        read.labels()


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("asvspoof2019_la_protocol.txt", ("LA_E_2834763", "LA_0039", "A11")),
        ("asvspoof2021_df_trial_metadata.txt", ("DF_E_2000011", "LA_0023", "A14")),
        ("asvspoof2021_la_trial_metadata.txt", ("LA_E_9332881", "LA_0009", "A07")),
        ("asvspoof5.dev.track_1.tsv", ("D_0000000169", "D_4461", "A14")),
        ("in_the_wild_meta.csv", ("0.wav", "Speaker One", "")),
        ("speech_df_arena_protocol.csv", ("/corpora/In_Wild/0.wav", "", "")),
    ],
)
def test_public_layouts(shared, name, first):
    read = read_table(shared / "data/layouts" / name, "label")
    assert tuple(read.cells(role)[0] for role in ("id", "speaker", "generator")) == first
    assert read.labels()[0] is True


def test_mlaad_lists_fakes_alone(shared, tmp_path):
    header = (shared / "data/layouts/mlaad_meta_header_only.csv").read_text().strip()
    read = table(
        tmp_path, f'{header}\n./fake/a.wav|o.wav|en|True|3.1|lj|vits|VITS|"Well, no" she said\n', "label"
    )
    assert (read.ids(), read.labels(), read.cells("generator")) == (["./fake/a.wav"], [True], ["vits"])


@pytest.mark.parametrize(
    ("wanted", "known", "expected"),
    [
        (["b", "C:\\audio\\A.WAV", "z"], ["/data/a.flac", "b.wav"], [1, 0, None]),
        (["/x/fake/1.wav", "/x/real/1.wav"], ["real/1", "fake/1"], [1, 0]),
        (["real/1.wav", "fake/1.wav"], ["real/1.wav"], [0, None]),
        (["real/anna/1.wav"], ["fake/foice/anna/1.wav"], [None]),
        (["anna/2.wav"], ["anna/1.wav", "bo/2.wav"], [None]),
        (["/corpus/a/1.wav"], ["release/1.flac"], [0]),
        (["a.v1", "a.v2"], ["a.v2.wav", "a.v1.wav"], [1, 0]),
    ],
)
def test_ids_match_by_their_endings(wanted, known, expected):
    assert match(wanted, known) == expected


@pytest.mark.parametrize(
    ("wanted", "known"), [(["1"], ["real/1.wav", "fake/1.wav"]), (["a.wav", "a"], ["a"])]
)
def test_an_ambiguous_id_is_refused(wanted, known):
    with pytest.raises(InputError, match="more of"):
        match(wanted, known)
