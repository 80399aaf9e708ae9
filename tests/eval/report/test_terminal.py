import re

import pytest
from simulation import run_of_means, selected_run, simulated_run, study_of_means

from foice_eval.report.opening import open_with
from foice_eval.report.terminal import show_comparison, show_run, show_table
from foice_eval.workflows.compare import compare
from foice_eval.workflows.metrics import metrics
from foice_eval.workflows.study import Variant, add_study

CONDITIONS = ("clean", "noisy", "denoised")
NEAR = {"real": -0.5, "fake": 0.5}


@pytest.fixture(autouse=True)
def screen(monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    monkeypatch.setenv("LINES", "24")


def study():
    base = {"real": -3, "target": -3, "other": 3}
    means = {"base": base, "recalibrated": base} | dict.fromkeys(("plain", "expert"), dict.fromkeys(base, 1))
    return study_of_means({name: dict.fromkeys(CONDITIONS[:2], own) for name, own in means.items()})


def study_of_many_bases():
    means = {"base": {"real": -3, "target": -3}, "plain": {"real": 1, "target": 3}}
    variants = {f"{base}+{method}": Variant(base, method) for base in "abcdefghijk" for method in means}
    run = run_of_means({name: {"clean": means[each[1]]} for name, each in variants.items()})
    return add_study(run, variants, on=["target"], seen=[])


@pytest.mark.parametrize(
    "make",
    [
        study,
        study_of_many_bases,
        lambda: metrics(simulated_run({"d": 2}, {"zoo": 16}).scores),
        lambda: simulated_run({"d": 2}, {"zoo": 16}),
        lambda: simulated_run({"a": 2, "b": 1}, {"zoo": 3}, by="generator", cross="corpus"),
        lambda: run_of_means({name: dict.fromkeys(CONDITIONS, NEAR) for name in "abcde"}),
    ],
)
def test_a_result_fits_one_screen_and_ends_with_the_finding(make, capsys, tmp_path):
    show_run(run := make(), tmp_path / "report.html")
    printed = capsys.readouterr().out
    lines = [line for line in printed.splitlines() if not line.startswith("Report: ")]
    assert len(lines) < 23 and max(map(len, lines)) <= 100 and printed.encode("cp1252")
    assert " ".join(printed.split()).endswith(open_with(run).sentence)


def test_a_narrow_terminal_keeps_the_eer_and_both_errors_on_one_line(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    show_run(run_of_means({name: dict.fromkeys(CONDITIONS, NEAR) for name in ("antideepfake-small", "b")}))
    lines = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80 and re.search("EER.*Missed fakes +False alarms", lines[1])


def test_a_taller_terminal_gets_every_generator(capsys, monkeypatch):
    monkeypatch.setenv("LINES", "50")
    show_run(run := simulated_run({"d": 2}, {"zoo": 16}))
    printed = capsys.readouterr().out
    for row in run.results:
        assert re.search(
            rf"^{row['generator']}\b.* {100 * row['eer']:.1f} +{100 * row['far']:.1f}$", printed, re.M
        )
    assert f"{100 * run.pooled[0]['accuracy']:.1f}" in printed and "minDCF" in printed


def test_generators_that_get_no_row_share_a_line(capsys):
    show_run(run := simulated_run({"d": 2}, {"zoo": 16}))
    printed = capsys.readouterr().out
    assert "The others: " in printed
    for row in run.results:
        assert re.search(rf"\b{row['generator']}( \(few clips\))? +{100 * row['eer']:.1f}\b", printed)


def test_in_a_short_terminal_recalibration_gives_way_to_the_methods(capsys, monkeypatch):
    means = {name: {"clean": {"real": -0.5, "target": 0.5}} for name in ("base", "recalibrated", "plain")}
    run = study_of_means(means)
    for lines, methods in (("24", ["plain", "recalibrated"]), ("8", ["plain"])):
        monkeypatch.setenv("LINES", lines)
        show_run(run)
        assert re.findall(r"^(\w+) +25% to 25%", capsys.readouterr().out, re.M) == methods


def test_a_comparison_ends_with_the_better_side_or_with_none(tmp_path, foice):
    for name, gap in (("a", 0.5), ("b", 0.9), ("c", 0.52)):
        scores = run_of_means({name: {"clean": {"real": -gap, "fake": gap}}}).scores
        scores[["id", "label", "score"]].to_csv(tmp_path / f"{name}.csv", index=False)
    clear, unclear = (foice("compare", tmp_path / "a.csv", tmp_path / f"{name}.csv") for name in "bc")
    assert clear.splitlines()[-1].startswith("b (B) is clearly better") and "-20.00" in clear
    assert "not clearly" in unclear.splitlines()[-1]


def test_a_comparison_fits_one_screen_and_says_what_each_side_was_trained_on(capsys):
    run = simulated_run({"wise": 3, "new": 1}, {"zoo": 16})
    known = {"generators_seen": ["g1", "g2"], "training_data_known": True}
    run = selected_run(run.scores, run.thresholds, {"detectors": {"wise": known}}, {})
    show_comparison(compare(run, where="generator=g1,g3"))
    printed = capsys.readouterr().out
    assert re.findall(r"^(\w+) \(seen by (.)\)", printed, re.M) == [("g1", "A")]
    assert "wise was trained on g1," in printed and "data of new is unknown" in printed
    show_comparison(compare(run))
    assert len(capsys.readouterr().out.splitlines()) == 23


def test_fakes_alone_are_compared_by_their_misses(capsys):
    show_comparison(compare(run_of_means({"a": {"clean": {"fake": 0.5}}, "b": {"clean": {"fake": -0.5}}})))
    assert re.search(r"^25.00 +75.00 +\+50.00 ", capsys.readouterr().out, re.M)


def test_each_question_gets_its_table_while_there_is_room(capsys, monkeypatch):
    monkeypatch.setenv("LINES", "40")
    show_run(simulated_run({"d": 2}, {"zoo": 3}, by="generator", cross="corpus"))
    assert re.findall(r"^(Corpus|Generator) ", capsys.readouterr().out, re.M) == ["Corpus", "Generator"]


def test_a_table_lines_up_wide_letters_and_prints_no_control_character(capsys):
    show_table(["Name", "N"], [["\u58f0", "1"], ["\x1b[2J", "20"]], 1)
    assert capsys.readouterr().out == "Name      N\n\u58f0        1\n\\x1b[2J  20\n"
