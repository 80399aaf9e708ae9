import csv
import io
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from simulation import run_of_means, simulated, simulated_run

from foice_eer_metric import InputError
from foice_eval.report.exports import table_text
from foice_eval.report.tables.builders import TABLES, build_table, table_names
from foice_eval.report.tables.formats import to_csv
from foice_eval.workflows.metrics import metrics


@pytest.fixture(scope="module")
def run():
    run = simulated_run({"a": 4, "b": 1}, {"x": 3, "y": 2}, {"b": 0.5}, by="generator", cross="corpus")
    moves = {"real_shift": 3.0, "fake_shift": 0.0, "mean_move": 1.5, "relative_move": 0.9, "flipped": 0.4}
    shortcut = {"detector": "b", "dataset": "y", "cue": "silence", "change": "trimmed", "clips": 50}
    return replace(run, shortcuts=[{**shortcut, **moves, "eer_before": 0.1, "eer_after": 0.3, "taken": True}])


def test_each_table_is_a_data_frame_of_numbers_with_one_number_of_decimals(run):
    assert set(TABLES) - set(table_names(run)) == {"changes"}
    for name in table_names(run):
        table = build_table(run, name)
        figures = table.frame.filter(regex="^(eer|mean_eer|far|frr|n_real|n_fake|miss_rate|score|cllr)")
        assert len(figures.columns) and all(map(pd.api.types.is_numeric_dtype, figures.dtypes)), name
        read = pd.read_csv(io.StringIO(to_csv(table)))
        pd.testing.assert_frame_equal(read[figures.columns], figures, check_dtype=False, rtol=1e-12)
        rates = " ".join(text for each in table.columns if "%" in each.title for text in each.flat())
        thresholds = re.compile(r"threshold -?\d+\.(\d+)")
        assert len(set(map(len, thresholds.findall(rates)))) == (name == "operating-points")
        assert set(map(len, re.findall(r"\.(\d+)", thresholds.sub("", rates)))) <= {1}, name


def test_the_matrices_hold_the_runs_own_figures(run):
    wide = run.table("wide").set_index("detector")
    for row in run.pooled:
        assert wide.loc[row["detector"], f"eer:{row['dataset']}"] == row["eer"]
    assert wide.mean_eer.tolist() == wide[["eer:x", "eer:y"]].mean(axis=1).tolist()
    assert wide.threshold.tolist() == [0, 0.5]
    matrix = run.table("cross-matrix").set_index(["detector", "dataset", "generator"])
    for row in run.cross:
        assert (
            matrix.loc[(row["detector"], row["dataset"], row["generator"]), f"eer:{row['real']}"]
            == row["eer"]
        )
    generators = run.table("generators").set_index(["dataset", "generator"])
    for row in run.results:
        assert generators.loc[(row["dataset"], row["generator"]), f"eer:{row['detector']}"] == row["eer"]


def test_a_mean_leaves_out_a_dataset_that_one_detector_lacks():
    run = simulated_run({"a": 3}, {"x": 1, "y": 2}).merge(simulated_run({"b": 1}, {"x": 1}))
    wide = run.table("wide")
    assert wide.mean_eer.tolist() == wide["eer:x"].tolist()


def test_an_unknown_or_empty_table_is_refused(run):
    for name, code in (("poled", "unknown_table"), ("changes", "empty_table")):
        with pytest.raises(InputError) as refusal:
            run.table(name)
        assert refusal.value.code == code


def test_scores_and_thresholds_are_on_the_users_own_scale(tmp_path):
    scores = run_of_means({"d": {"clean": {"real": -0.5, "fake": 0.5}}}).scores
    scores = scores.assign(score=(100 / (1 + np.exp(scores.score))).round(2))[["id", "label", "score"]]
    scores.to_csv(file := tmp_path / "scores.csv", index=False)
    run = metrics(file, score_type="percent", higher_is="real", threshold=40.25)
    mistakes = run.table("mistakes")
    assert mistakes.score.tolist() == scores.set_index("id").score[mistakes.id].tolist()
    assert set(run.table("results").file_threshold) == {40.25}
    assert all(
        "at or below 40.25 " in table_text(run, "results", form, True) for form in ("markdown", "latex")
    )
    shown = next(each for each in build_table(run, "operating-points").columns if each.asides)
    assert (scores.score[scores.label == 0] <= float(shown.asides[0].split()[-1])).mean() == 0.01
    axes = run.plot("distributions", Figure().add_subplot())
    assert axes.collections[0].get_segments()[0][:, 0].tolist() == [40.25] * 2


def test_an_exported_table_names_what_its_rows_share_and_only_a_threshold_that_it_uses():
    run = run_of_means({"tcm": {"noisy": {"real": -0.5, "a": 0.5, "b": 1}}})
    generators, wide = (table_text(run, name, "markdown") for name in ("generators", "wide"))
    assert "(tcm on data in noisy audio)" in generators
    assert "(the default)" in generators and "(the default)" not in wide


def test_names_stay_text():
    run = simulated(40, "<b>x</b>", "a_b&c|$\\", "=1+1")
    row = next(csv.DictReader(io.StringIO(table_text(run, "results", "csv"))))
    assert (row["detector"], row["condition"], float(row["eer"])) == (
        "<b>x</b>",
        "'=1+1",
        run.results[0]["eer"],
    )
    assert (
        r"\textless{}b\textgreater{}x\textless{}/b\textgreater{} & a\_b\&c\textbar{}\$\textbackslash{}"
        in table_text(run, "results", "latex")
    )
    assert r"| \<b\>x\</b\> | a\_b\&c\|\$\\ |" in table_text(run, "results", "markdown")


def test_with_no_fakes_recall_and_its_kin_are_undefined():
    run = simulated(1)
    (row,) = run.table("results").to_dict("records")
    assert np.isnan([row[key] for key in ("recall", "precision", "f1", "f1_low")]).all()
    assert (row["frr"], run.results[0]["recall"]) == (0, 0)
