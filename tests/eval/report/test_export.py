import csv
import io
import json
from dataclasses import replace

import pytest
from simulation import simulated_run
from support import ROOT

from foice_eer_metric import InputError
from foice_eval.cli.arguments import exports as arguments
from foice_eval.results.analysis import analyse
from foice_eval.results.rows import Measuring, Threshold
from foice_eval.results.slicing import Slicing
from foice_eval.workflows.export import TABLES, export

STORED = ROOT / "tests/stored/format-1/run"


def rows(runs, table=None):
    return list(csv.DictReader(io.StringIO(export(runs, table=table))))


def test_the_bare_export_keeps_its_released_form(foice):
    rates = ["eer", "accuracy", "precision", "recall", "f1", "far", "frr"]
    header = ["detector", "generator", "condition", "n_real", "n_fake", "threshold"]
    header += [rate + end for rate in rates for end in ("", "_low", "_high")]
    assert foice("export", STORED).splitlines()[0].split(",") == header
    assert list(rows(simulated_run({"d": 2}, {"x": 1, "y": 2}))[0]) == [*header, "dataset"]
    assert foice("export", STORED, "--format", "latex").startswith("\\begin{tabular}{lllrrrrrrr}\n\\hline\n")
    assert len(foice("export", STORED, "--format", "markdown").splitlines()) == 3
    assert list(TABLES) == arguments.TABLES


def test_the_same_detectors_and_datasets_merge_into_the_wide_table():
    parts = [
        simulated_run({"a": 3}, {"x": 1}),
        simulated_run({"a": 3}, {"y": 2}),
        simulated_run({"b": 1}, {"x": 1, "y": 2}),
    ]
    whole = simulated_run({"a": 3, "b": 1}, {"x": 1, "y": 2})
    for table in ("wide", "leaderboard", "results"):
        assert rows([*parts, whole], table) == rows(parts, table) == rows(whole, table)
    line, eers = rows(parts, "wide")[1], [row["eer"] for row in whole.pooled[2:]]
    figures = [float(line[key]) for key in ("eer:x", "eer:y", "mean_eer", "worst_eer", "threshold")]
    assert figures == [*eers, sum(eers) / 2, max(eers), 0]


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


def test_the_papers_table_has_the_base_beside_the_mean_of_the_seeds():
    run = simulated_run({"m": 1, "m0": 2, "m1": 3}, {"data": 1})
    trainings = [("base", None), ("plain", 0), ("plain", 1)]
    results = [
        {**row, "base": "m", "training": training, "seed": seed, "role": "target"}
        for row, (training, seed) in zip(run.results, trainings, strict=True)
    ]
    (line,) = rows(replace(run, results=results), "paper")
    assert float(line["f1:base"]) == results[0]["f1"]
    assert float(line["f1:plain"]) == pytest.approx((results[1]["f1"] + results[2]["f1"]) / 2)
    latex = export(replace(run, results=results), table="paper", format="latex")
    for words in (
        r"\toprule",
        r"\multicolumn{5}{c}{plain}",
        "mean of 2 seeds",
        "threshold of 0 (the default)",
    ):
        assert words in latex


def test_a_folder_gets_everything_and_its_score_files_give_the_same_eer(tmp_path, foice):
    run = simulated_run({"../$a^$": 2, "..\\$A^$": 1}, {"my data": 2}, by="corpus", cross="corpus")
    run.save(tmp_path / "run")
    foice("export", tmp_path / "run", "--out", out := tmp_path / "out")
    for name in TABLES.keys() - {"shortcuts"}:
        assert all("hreshold" in (out / f"{name}.{ending}").read_text() for ending in ("csv", "md", "tex"))
    assert (out / "figures/det.pdf").read_bytes().startswith(b"%PDF")
    assert (out / "figures/eer-by-generator.png").read_bytes().startswith(b"\x89PNG")
    for stem, row in zip(("a_my-data_clean", "A_my-data_clean~2"), run.pooled, strict=True):
        scores, key = (out / f"scores/{stem}.{kind}.txt" for kind in ("scores", "key"))
        read = json.loads(foice("metrics", scores, "--key", key, "--higher-is", "real", "--json"))
        assert (read["eer"], read["n_real"], list(read["by_generator"])) == (row["eer"], 60, ["g0", "g1"])


def test_a_file_of_the_users_is_never_replaced(tmp_path):
    (written,) = export(simulated_run({"a": 1}), tmp_path, table="wide", format="csv")
    export(run := simulated_run({"b": 1}), tmp_path, table="wide", format="csv")
    assert ",b," in written.read_text()
    for path in (written, tmp_path / "pooled.csv"):
        path.write_text("mine")
    with pytest.raises(InputError, match=r"pooled\.csv, wide\.csv"):
        export(run, tmp_path, format="csv")
    assert {path.read_text() for path in tmp_path.glob("*.csv")} == {"mine"}


@pytest.mark.parametrize("form", ["csv", "markdown", "latex"])
def test_no_control_character_is_printed(form):
    name = "a\x1b[2J\x9b\x07"
    scores = simulated_run({name: 1}, {name: 1}).scores
    run = analyse(scores, {name: Threshold()}, Measuring(), Slicing(), {})
    for table in (None, "wide", "paper"):
        assert all(map(str.isprintable, export(run, table=table, format=form).splitlines()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"table": "by"}, "--by COLUMN"),
        ({"format": "pdf"}, "--out"),
        ({"out": "wide.tex"}, "expected a folder"),
        ({"table": "wide", "format": "png"}, "no png form"),
    ],
)
def test_mistakes(options, message):
    with pytest.raises(InputError, match=message):
        export(STORED, **options)


def test_two_eer_methods_never_share_a_table():
    with pytest.raises(InputError, match="interpolated and nearest"):
        export([STORED, simulated_run({"a": 1}, method="nearest")])
