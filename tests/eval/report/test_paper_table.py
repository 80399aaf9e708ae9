import io
import re
from dataclasses import replace

import pandas as pd
import pytest
from simulation import run_of_means, simulated_run, study_of_means

from foice_eval import export
from foice_eval.workflows.study import Variant, add_study

BASE = {"real": -0.5, "target": -0.5, "known": 3, "new_one": 0.5}
TUNED = {"real": -3, "target": 3, "known": 3, "new_one": -3}


@pytest.fixture(scope="module")
def study():
    run = study_of_means({"base": {"clean": BASE, "noisy": BASE}, "plain": {"clean": TUNED, "noisy": BASE}})
    trained = {"plain": {"n_real": 1200, "n_fake": 80, "steps": 50, "batch_size": 6}}
    training = {"dataset": "my_data", "conditions": ["clean"], "detectors": trained}
    return replace(run, study=run.study | {"training": training, "untested": ["speecht5"]})


def rows_of(latex):
    return [line.removesuffix(r" \\").split(" & ") for line in latex.splitlines() if " & " in line]


def test_one_detector_fits_one_column(study):
    latex = export(study, table="paper", format="latex")
    head, *rows = rows_of(latex)
    assert head == ["Method", "EER", "Acc.", "Prec.", "Rec.", "F1", "FRR"] and len(rows) == 12
    assert rows[0] == ["base", "50.0", "50.0", "50.0", "25.0", "33.3", "25.0"]
    assert rows[1] == ["plain", r"\textbf{0.0}", *[r"\textbf{100.0}"] * 4, r"\textbf{0.0}"]
    assert re.findall(r"\\emph{(.*?)}", latex)[:4] == [
        "target (target), clean audio",
        "known (seen), clean audio",
        r"new\_one (unseen), clean audio",
        "target (target), noisy audio",
    ]
    assert all(each in latex for each in (r"\begin{table}", r"\small", r"\label{tab:fine-tuning}"))
    caption = re.search(r"\\caption{(.*)}", latex)[1]
    facts = (r"my\_data", "1,200 real and 80 fake", "50 steps", "100 real and 300 fake")
    assert [fact for fact in facts if fact not in caption] == [] and "speecht5 was not tested" in latex


def test_the_csv_has_the_rows_figures_with_their_intervals(study):
    frame = pd.read_csv(io.StringIO(export(study, table="paper")))
    found = frame.set_index(["training", "generator", "condition"])
    for row in study.results:
        own = found.loc[row["training"], row["generator"], row["condition"]]
        assert (own.role, own.n_fake) == (row["role"], 100) and "speecht5" in own.notes
        assert [own.eer, own.frr_low, own.frr_high] == pytest.approx([row["eer"], *row["frr_interval"]])
    _, first, intervals, *_ = rows_of(export(study, table="paper-intervals", format="latex"))
    assert first[0] == "base" and all("--" in cell for cell in intervals[1:])


def test_seeds_and_many_generators_are_averaged():
    others = {f"g{at}": 3 if at else -3 for at in range(5)}
    means = {"a": -3, "a+0": 3, "a+1": -3, "b": 3, "b+0": 3}
    run = run_of_means(
        {name: {"clean": {"real": -3, "target": own, **others}} for name, own in means.items()}
    )
    variants = {name: Variant(name[0], "plain" if name[1:] else "base") for name in means}
    run = add_study(run, variants, ["target"])
    frame = run.table("paper")
    assert frame.eer.tolist() == pytest.approx([0.5, 0.25, 0, 0, *[0.1] * 4])
    assert frame.n_fake.tolist() == [100] * 4 + [500] * 4
    latex = export(run, table="paper", format="latex")
    assert r"\begin{table*}" in latex and "Mean of 5 unseen generators" in latex
    assert [row[:2] for row in rows_of(latex)[1:5]] == [
        ["a", "base"],
        ["", "plain"],
        ["b", "base"],
        ["", "plain"],
    ]


def test_outside_a_study_a_long_table_continues_in_another_float():
    run = simulated_run({f"d{at}": at for at in range(11)}, {"data": 4})
    latex = export(run, table="paper", format="latex")
    assert re.findall(r"\\label{(.*)}", latex) == ["tab:detectors", "tab:detectors-2"]
    assert [row[0] for row in rows_of(latex) if row[0] != "Detector"] == [f"d{at}" for at in range(11)] * 4
