import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from foice_dataset.tables import as_table, describe, fitting_ids, read_table
from foice_eer_metric import InputError

CASES = Path(__file__).parents[2] / "cases"
LABELS = [False] * 4 + [True] * 8
P_FAKE = np.array([0.05, 0.15, 0.3, 0.65, 0.4, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.98])
FRAME = pd.DataFrame({"id": ["007", "b"], "label": ["real", "fake"], "score": [-1.5, 0.1 + 0.2]})


@pytest.fixture
def read(tmp_path):
    def read(content, need="score", **options):
        (tmp_path / "table.txt").write_text(content)
        return read_table(tmp_path / "table.txt", need, **options)

    return read


@pytest.mark.parametrize(
    ("name", "options", "scores", "direction"),
    [
        ("one-means-real/named.csv", {"real_label": "1"}, 1 - P_FAKE, "real"),
        ("one-means-real/pred.csv", {"real_label": [1]}, 1 - P_FAKE, None),
        ("one-means-real/pred.csv", {"fake_label": "0"}, 1 - P_FAKE, None),
        ("score-beside-decision/pred.csv", {}, P_FAKE, "fake"),
        ("label-column-names/label_int.csv", {}, P_FAKE, None),
        ("two-score-columns/probs.csv", {}, np.c_[1 - P_FAKE, P_FAKE], "fake"),
        ("two-score-columns/probs.csv", {"columns": "score_real=3"}, 1 - P_FAKE, "real"),
        *(
            (
                "two-score-columns/list_cell.csv",
                {"columns": columns, "real_label": "1"},
                np.log(np.c_[1 - P_FAKE, P_FAKE]),
                "fake",
            )
            for columns in (
                "score_fake=Score,score_real=Score",
                {"score_fake": 2, "score_real": 2},
            )
        ),
    ],
)
def test_labels_and_scores(name, options, scores, direction):
    table = read_table(CASES / name, "score", **options)
    assert (table.labels(), table.score_direction) == (LABELS, direction)
    assert table.scores() == pytest.approx(scores, abs=1e-4)


def test_score_files_with_no_header():
    beside = read_table(CASES / "score-beside-decision/headerless.txt", "score")
    assert beside.scores() == pytest.approx(np.log(1 - P_FAKE), abs=1e-4) and "label" not in beside.columns
    pair = read_table(CASES / "two-score-columns/logits.txt", "score", columns="score_fake=2,score_real=3")
    assert np.exp(pair.scores()[:, 1]) == pytest.approx(P_FAKE, abs=1e-4) and pair.ids()[0] == "c00.wav"


@pytest.mark.parametrize(
    ("name", "columns", "message"),
    [
        ("tables/no-score.csv", None, "file_name, label, duration; name one with columns='score="),
        ("two-score-columns/logits.txt", None, "score_real=COLUMN,score_fake=COLUMN"),
        ("two-score-columns/list_cell.csv", None, "score_fake=Score,score_real=Score"),
        ("two-score-columns/list_cell.csv", "score_fake=2,score_real=3", "a value for each class"),
        ("two-score-columns/list_cell.csv", "score_fake=Score", "a value for each class"),
        ("two-score-columns/probs.csv", "score=p", "no column 'p'.*prob_real, prob_fake"),
        ("two-score-columns/probs.csv", "score=0", "position from 1"),
        ("two-score-columns/probs.csv", "scor=3", "expected ROLE=COLUMN"),
    ],
)
def test_a_refusal_names_the_option(name, columns, message):
    with pytest.raises(InputError, match=message):
        read_table(CASES / name, "score", columns=columns).scores()


@pytest.mark.parametrize(
    "name", ["Duration (s)", "snr_db", "sampleRate", "age", "mos_score", "n_frames", "filesize"]
)
def test_a_column_that_says_it_is_something_else_is_never_the_score(read, name):
    content = f"recording,kind,{name}\nx,real,3.1\ny,fake,2.2\n"
    with pytest.raises(InputError, match="has no scores"):
        read(content).scores()
    assert read(content, columns={"score": name}).scores().tolist() == [3.1, 2.2]


@pytest.mark.parametrize(
    ("name", "real", "fake"),
    [
        ("is_bonafide", "True", "False"),
        ("isReal", "yes", "no"),
        ("genuine", 1, 0),
        ("is_spoof", 0, 1),
        ("label (0=fake)", 1, 0),
        ("label_id", 0, 1),
        ("key", "bonafide", "spoof"),
    ],
)
def test_a_label_columns_name_says_what_1_means(read, name, real, fake):
    assert read(f"path,{name}\na,{real}\nb,{fake}\n", "label").labels() == [False, True]


def test_naming_one_class_makes_the_rest_the_other(read):
    content = "file,attack\na,orig\nb,A01\nc,A02\n"
    table = read(content, "label", real_label="Orig")
    assert (table.labels(), table.cells("generator")[1]) == ([False, True, True], "A01")
    with pytest.raises(InputError, match=r"No label .* is rael"):
        read("file,label\na,1\nb,0\n", "label", real_label="rael")
    with pytest.raises(InputError, match="line 3: the label is ''"):
        read("file,label\na,1\nb,\n", "label", real_label="1").labels()


def test_decisions_alone(read):
    table = read_table(CASES / "json-of-columns/pred.json", "score")
    assert table.has_decisions_only and (table.scores() == table.labels()).sum() == 10
    assert read("id,label,pred\na,1,1\nb,0,1\nc,0,0\n", real_label="1").scores().tolist() == [0, 0, 1]
    confident = "id,prediction,confidence\na,real,0.9\nb,fake,0.8\n"
    with pytest.raises(InputError, match="confidence in each decision"):
        read(confident)
    assert read(confident, columns="decision=prediction").scores().tolist() == [0, 1]


def test_no_row_is_lost(read):
    folder = CASES / "tables"
    assert read_table(folder / "open-quote.txt", "label").cells("text")[::2] == ['"Stop, he said.', 'Go on"']
    assert read_table(folder / "header-word-in-a-row.txt", "text").cells("text") == ["Hello", "Name?", "Bye"]
    assert read_table(folder / "hash-in-id.csv", "score").ids() == ["# 1.wav", "# 2.wav", "3.wav", "4.wav"]
    assert read_table(folder / "bar-in-cells.csv", "score").cells("speaker") == ["A|B", "A|B"]
    from_r = read_table(folder / "r-write-table.txt", "score")
    assert (from_r.ids()[0], from_r.scores().tolist(), from_r.extra) == ("a.wav", [-1.5, 2, -0.5, 1], {})
    assert read("LJ1|Text\nLJ2|File\nLJ3|Bye\n", "text").ids() == ["LJ1", "LJ2", "LJ3"]
    assert read("a.wav,1\nid,score\nb.wav,2\n").ids() == ["a.wav", "b.wav"]
    with pytest.raises(InputError, match="line 1: the score of c00"):
        read("c00 failed\nc01 0.5\nc02 0.7\n").scores()
    with pytest.raises(InputError, match=r"line 2.*quote"):
        read('id,label,text\na,real,"Stop\nb,fake,Go on"\n', "label")
    with pytest.raises(InputError, match="and found 3"):
        read("id,score\n1,0,53\n2,1,20\n")


def test_ids_and_paths_join_by_whichever_fits(read):
    key = read_table(CASES / "id-and-path-protocol/protocol.csv", "label")
    assert key.cells("split")[2] == "valid" and list(key.extra) == ["duration"]
    assert fitting_ids(read_table(CASES / "id-and-path-protocol/scores.csv", "score"), key)[1][0] == "Demo-u0"
    headerless = read("u1 audio/1.wav spoof\nu2 audio/2.wav bonafide\n", "label")
    assert headerless.read_as["columns"] == {"id": "column 1", "path": "column 2", "label": "column 3"}
    assert fitting_ids(read("u0.wav 1.5\n"), key)[1][0] == "$ROOT/audio/u0.wav"


def test_an_asvspoof_2021_key_defaults_to_its_eval_phase(caplog):
    key = read_table(CASES / "asvspoof2021-phase/trial_metadata.txt", "label")
    assert list(key.extra) == ["codec", "transmission", "trim", "phase"]
    counts = key.take(key.default_rows()).read_as
    assert (counts["n_real"], counts["n_fake"]) == (4, 4) and "8 of 14" in caplog.text
    assert len(key.default_rows(["phase"])) == 14


def test_every_guess_is_shown(read):
    table = read("Our run\n# by us\nutt;Label;Duration;mine\na;1;3,5;0,25\nb;0;2;0,5\nc;1;2;1\n")
    assert describe(json.loads(json.dumps(table.read_as))) == (
        "Read table.txt (utf-8, separated by semicolons): id = utt, label = Label, score = mine; "
        "no role for Duration; passed over line 1, 2 as a title or comment.\n"
        "It has 1 real and 2 fake, reading the label 0 as real, 1 as fake."
    )


def save_workbook(path):
    book = openpyxl.Workbook()
    for row in (["Results"], [], list(FRAME), *FRAME.to_numpy().tolist()):
        book.active.append(row)
    book.save(path)


@pytest.mark.parametrize(
    "save",
    [
        save_workbook,
        FRAME.to_parquet,
        FRAME.set_index("id").to_parquet,
        *(
            lambda path, orient=orient: FRAME.to_json(path, orient=orient)
            for orient in ("records", "columns", "split", "values", "table")
        ),
        lambda path: FRAME.set_index("id").to_json(path, orient="index"),
        lambda path: path.write_text(json.dumps(FRAME.to_dict("list"), indent=2)),
    ],
)
def test_other_formats(tmp_path, save):
    save(tmp_path / "table")
    table = read_table(tmp_path / "table", "score")
    assert (table.ids(), table.labels()) == (["007", "b"], [False, True])
    assert table.scores() == pytest.approx([-1.5, 0.3])


def test_our_own_scores_are_read_as_they_are(tmp_path):
    names = {"detector": "d", "dataset": "zoo", "condition": "clean", "generator": "g", "speaker": ""}
    ours = FRAME.assign(**names, id=[" a ", "id"], label=[0, 1], duration=1.5, path="x")
    ours.to_parquet(tmp_path / "scores.parquet")
    table = read_table(tmp_path / "scores.parquet", "score", real_label="1")
    assert (table.ids(), table.labels(), table.scores().tolist()) == (
        [" a ", "id"],
        [0, 1],
        [-1.5, 0.1 + 0.2],
    )
    assert table.cells("dataset") == ["zoo"] * 2 and list(table.extra) == ["duration", "path"]
    ours.to_csv(tmp_path / "theirs.csv")
    theirs = read_table(tmp_path / "theirs.csv", "score")
    assert "dataset" in theirs.extra and "condition" in theirs.columns


@pytest.mark.parametrize(
    "content",
    [
        "file,label,aasist_epoch10\na,0,0.5\nb,1,0.75\n",
        "file,predicted_label\na,0.5\nb,0.75\n",
        "file,is_fake\na,0.5\nb,0.75\n",
        "# threshold, 0.25\na,0.5\nb,0.75\n",
        ",0,1\n0,a,0.5\n1,b,0.75\n",
        "0,1\na,0.5\nb,0.75\n",
        "S1 a tensor(0.5)\nS1 b tensor(0.75)\n",
        '{"a": 0.5, "b": 0.75}',
    ],
)
def test_scores_as_scripts_write_them(read, content):
    table = read(content)
    assert (table.ids(), table.scores().tolist()) == (["a", "b"], [0.5, 0.75])


def test_json_with_a_list_for_each_class(read):
    table = read('{"bonafide": [1, 2], "spoof": [0.5, 3]}')
    assert (table.labels(), table.scores().tolist()) == ([False, False, True, True], [1, 2, 0.5, 3])


def test_the_probability_of_the_chosen_class_is_no_score(read):
    content = "id,pred,score\na,0,0.6\nb,1,0.7\nc,0,0.8\nd,1,0.9\n"
    with pytest.raises(InputError, match="columns='decision=pred"):
        read(content)
    assert read(content, columns="decision=pred").scores().tolist() == [0, 1, 0, 1]
    assert read(content.replace("b,1", "b,0")).scores().tolist() == [0.6, 0.7, 0.8, 0.9]


def in_memory(**columns):
    return as_table({"file": ["a.wav", "b.wav"], "label": ["real", "fake"]} | columns, "clips")


def test_a_column_of_train_and_test_is_the_split_under_any_header():
    assert in_memory(**{"Finetuning Set": ["Train", "Test"]}).cells("split") == ["Train", "Test"]
    assert in_memory(is_train=[1, 0]).cells("split") == ["train", "test"]
    assert in_memory(isTest=[True, False]).cells("split") == ["test", "train"]
    assert "split" in in_memory(portion=["train", "test_a"]).columns
    assert "split" not in in_memory(origin=["train-clean-100", "test-clean"]).columns
    assert "split" not in in_memory(scene=["train", "street"]).columns
    with pytest.raises(InputError, match="splits that disagree"):
        in_memory(fold_a=["train", "test"], fold_b=["test", "train"])


def test_asvspoof_2021_pa_has_distances_and_no_attack(tmp_path):
    (tmp_path / "key.txt").write_text(
        "PA_0010 PA_E_1 R3 M3 d4 r1 m1 s4 c4 spoof notrim eval\n"
        "PA_0011 PA_E_2 R3 M3 D4 - - - - bonafide notrim eval\n"
    )
    key = read_table(tmp_path / "key.txt", "label")
    distances = [key.extra[name] for name in ("asv_distance", "att_to_asv", "att_to_spk")]
    assert distances == [["-", "D4"], ["d4", "-"], ["c4", "-"]] and "generator" not in key.columns


@pytest.mark.parametrize("wrap", [json.dumps, lambda rows: "\n".join(map(json.dumps, rows))])
def test_a_small_file_cannot_describe_a_huge_table(tmp_path, wrap):
    (tmp_path / "wide.json").write_text(wrap([{f"key{row}": 1} for row in range(8000)]))
    with pytest.raises(InputError) as refusal:
        read_table(tmp_path / "wide.json", "score")
    assert refusal.value.code == "too_large"
