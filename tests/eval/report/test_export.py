import csv
import io
import json

import numpy as np
import pandas as pd
import pytest
from simulation import selected_run, simulated_run
from sklearn.metrics import roc_auc_score
from support import ROOT

from foice_eer_metric import InputError
from foice_eval.report.tables.builders import table_names
from foice_eval.results.thresholds import Threshold
from foice_eval.workflows.export import export
from foice_eval.workflows.metrics import metrics

STORED = ROOT / "tests/stored/format-1/run"


def rows(runs, table=None):
    return list(csv.DictReader(io.StringIO(export(runs, table=table))))


def test_the_bare_export_keeps_its_released_columns_in_place(foice):
    rates = ["eer", "accuracy", "precision", "recall", "f1", "far", "frr"]
    header = ["detector", "generator", "condition", "n_real", "n_fake", "threshold"]
    header += [rate + end for rate in rates for end in ("", "_low", "_high")]
    header += ["seen", "threshold_source", "notes"]
    assert foice("export", STORED).splitlines()[0].split(",") == header
    assert list(rows(simulated_run({"d": 2}, {"x": 1, "y": 2}))[0]) == [*header, "dataset"]
    assert foice("export", STORED, "--format", "LaTeX").startswith("\\begin{tabular}{lllrrrrrrr")


def test_the_same_detectors_and_datasets_merge_into_the_wide_table():
    parts = [
        simulated_run({"a": 3}, {"x": 1}),
        simulated_run({"a": 3}, {"y": 2}),
        simulated_run({"b": 1}, {"x": 1, "y": 2}),
    ]
    whole = simulated_run({"a": 3, "b": 1}, {"x": 1, "y": 2})
    for table in ("wide", "leaderboard", "results"):
        assert rows([*parts, whole], table) == rows(parts, table) == rows(whole, table)


@pytest.mark.parametrize(
    ("other", "names"),
    [
        ({"detectors": {"a": 1}}, [("a", "data"), ("a (2)", "data")]),
        ({"calibrated": {"a": 1}}, [("a", "data"), ("a (2)", "data")]),
        ({"datasets": {"data": 3}}, [("a", "data"), ("a", "data (2)")]),
        ({"split": "validation"}, [("a", "data (test)"), ("a", "data (validation)")]),
        ({"where": "generator=g1"}, [("a", "data (test)"), ("a", "data (test, generator=g1)")]),
    ],
)
def test_what_only_shares_a_name_stays_apart(other, names):
    second = simulated_run(**{"detectors": {"a": 3}, **other})
    found = rows([simulated_run({"a": 3}), second, second], "pooled")
    assert [(row["detector"], row["dataset"]) for row in found] == names


def test_a_folder_gets_everything_and_its_score_files_give_the_same_eer(tmp_path, foice):
    run = simulated_run({"../$a^$": 2, "..\\$A^$": 1}, {"my data": 1})
    written = export(run, out := tmp_path / "out")
    assert set(written) == {path for path in out.rglob("[!.]*") if path.is_file()}
    assert all(
        (out / f"{name}.{ending}").exists() for name in table_names(run) for ending in ("csv", "md", "tex")
    )
    assert (out / "figures/det.pdf").read_bytes().startswith(b"%PDF")
    assert (out / "figures/overview.png").read_bytes().startswith(b"\x89PNG")
    for stem, row in zip(("a_my-data_clean", "A_my-data_clean~2"), run.pooled, strict=True):
        scores, key = (out / f"scores/{stem}.{kind}.txt" for kind in ("scores", "key"))
        read = json.loads(foice("metrics", scores, "--key", key, "--higher-is", "real", "--json"))
        assert (read["eer"], read["n_real"], list(read["by_generator"])) == (row["eer"], 60, ["g0"])


def read_as_2019(stem):
    table = np.genfromtxt(f"{stem}.2019.txt", dtype=str)
    assert set(table[table[:, 2] == "spoof", 1]) == {"g0", "g1"}
    return table[:, 0], table[:, 2], table[:, 3].astype(float)


def read_as_2021(stem):
    key = pd.read_csv(f"{stem}.2021.key.txt", sep=" ", header=None)
    scores = pd.read_csv(f"{stem}.scores.txt", sep=" ", header=None, skipinitialspace=True)
    assert scores.shape == (len(key), 2)
    table = scores.merge(key[key[7] == "eval"], left_on=0, right_on=1)
    return table["1_y"], table[5], table["1_x"]


def read_as_asvspoof5(stem):
    scores, key = (pd.read_csv(f"{stem}.asvspoof5.{kind}.tsv", sep="\t") for kind in ("scores", "key"))
    assert set(scores.filename) == set(key.filename)
    table = scores.set_index("filename").join(key.set_index("filename"))
    return table.index, table["cm-label"], table["cm-score"]


@pytest.mark.parametrize("read", [read_as_2019, read_as_2021, read_as_asvspoof5])
def test_each_official_scorer_reads_its_files(read, tmp_path):
    scores = simulated_run({"d": 2}).scores
    official = [f"LA_E_{row}.mic1" for row in scores.index]
    run = selected_run(
        scores.assign(id=[official[0], *(f"flac/{name}.flac" for name in official[1:])]),
        {"d": Threshold()},
        {},
        {},
    )
    export(run, tmp_path, format="asvspoof")
    ids, labels, read_scores = read(tmp_path / "scores/d_data_clean")
    assert list(ids) == official and list(labels) == [
        "spoof" if each else "bonafide" for each in scores.label
    ]
    assert list(read_scores) == pytest.approx(list(-scores.score))
    assert roc_auc_score(labels == "bonafide", read_scores) == pytest.approx(run.pooled[0]["auc"])


def test_the_scorers_get_log_odds_and_clips_of_one_name_stay_apart(tmp_path):
    lines = "id,label,probability\na/1.wav,real,0.2\nb/1.wav,fake,0.9\nb/2 #.wav,fake,1\n"
    (file := tmp_path / "d.csv").write_text(lines)
    export(metrics(file), tmp_path, format="asvspoof")
    table = np.genfromtxt(tmp_path / "scores/d_all_all.2019.txt", dtype=str)
    assert table[:, 0].tolist() == ["a/1.wav", "b/1.wav", "b/2%20%23.wav"]
    assert table[:, 3].astype(float) == pytest.approx([np.log(4), -np.log(9), -36.7368])


def test_an_earlier_export_is_kept_and_a_file_of_the_users_needs_overwrite(tmp_path):
    (written,) = export(simulated_run({"a": 1}), tmp_path, table="wide", format="csv")
    for _ in range(2):
        export(run := simulated_run({"b": 1}), tmp_path, table="wide", format="csv")
    assert ",b," in written.read_text() and ",a," in (tmp_path / "previous/wide.csv").read_text()
    (tmp_path / "scores").mkdir()
    for path in (written, tmp_path / "scores/b_data_clean.key.txt"):
        path.write_text("mine")
        before = set(tmp_path.rglob("*"))
        with pytest.raises(InputError) as refusal:
            export(run, tmp_path, format="csv" if path == written else "asvspoof")
        assert refusal.value.data["path"] == path and path.read_text() == "mine"
        assert set(tmp_path.rglob("*")) == before
    export(run, tmp_path, format="csv", overwrite=True)
    assert ",b," in written.read_text() and path.read_text() == "mine"


@pytest.mark.parametrize("form", ["csv", "markdown", "latex"])
def test_no_control_character_is_printed(form):
    name = "a\x1b[2J\x9b\x07"
    run = simulated_run({name: 1}, {name: 1})
    for table in (None, "wide", "paper"):
        assert all(map(str.isprintable, export(run, table=table, format=form).splitlines()))


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"table": "by"}, "empty_table"),
        ({"table": "../wide", "out": "paper"}, "unknown_table"),
        ({"format": "pdf"}, "bad_option"),
        ({"out": "wide.tex"}, "bad_option"),
        ({"table": "wide", "format": "png"}, "bad_option"),
    ],
)
def test_mistakes(options, code):
    with pytest.raises(InputError) as refusal:
        export(STORED, **options)
    assert refusal.value.code == code


def test_two_eer_methods_never_share_a_table():
    with pytest.raises(InputError, match="interpolated and nearest"):
        export([STORED, simulated_run({"a": 1}, method="nearest")])
