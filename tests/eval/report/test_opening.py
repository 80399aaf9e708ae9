"""What a result opens with: its sentences, its picture and its terms."""

import csv
import io
from dataclasses import replace

import pytest
from simulation import run_of_means

from foice_eval.report.figures.galleries import further_galleries, main_galleries
from foice_eval.report.observations import observations
from foice_eval.report.sentences import conclusion
from foice_eval.results.rows import Threshold
from foice_eval.text import share
from foice_eval.workflows.export import export

APART, NEAR = {"real": -3, "fake": 3}, {"real": -0.5, "fake": 0.5}


def test_the_opening_has_the_finding_the_worst_damage_and_the_clips():
    run = run_of_means({"d": {"clean": APART, "noisy": NEAR, "denoised": {"real": 0.86, "fake": 6}}})
    assert conclusion(run) == [
        "d has an equal error rate (EER) of 0% in clean audio, and at worst 25% in noisy audio.",
        "At worst, with the threshold of 0 (the default), it rejects 93% of the real clips in denoised audio "
        "and misses 25% of the fakes in noisy audio.",
        "This rests on 100 real and 100 fake clips in each of 3 conditions.",
    ]
    (picture,) = main_galleries(run)
    assert picture.panels[2].in_words == "clean, d 0%. noisy, d 25%. denoised, d 93%"
    assert list(picture.terms) == ["EER", "clean", "noisy", "denoised"] and "10 dB" in picture.terms["noisy"]


def test_one_generator_s_misses_are_not_given_as_the_overall_ones():
    run = run_of_means({"d": {"clean": {"real": -6, "easy": 3, "hard": -3}, "noisy": APART}})
    assert "misses 50% of all the fakes" in conclusion(run)[1]
    run = run_of_means({"d": {"clean": {"real": -3, "easy": 3, "hard": -3}}})
    assert "misses 50% of all the fakes" in conclusion(run)[1] and "hard" not in " ".join(conclusion(run))
    assert observations(run)[0].endswith(
        "hard: against it alone the EER is 50%, and 100% of its clips are missed."
    )


@pytest.mark.parametrize(
    ("a", "b", "said"),
    [
        (
            {"clean": NEAR},
            {"clean": APART},
            "b is better than a, and the difference is real: its equal error rate (EER) is 0% against 25%.",
        ),
        (
            {"clean": APART},
            {"clean": {"real": -0.96, "fake": 0.96}},
            "a is ahead of b: its equal error rate (EER) is 0% against 2.00%, which is no clear difference.",
        ),
        (
            {"clean": APART, "noisy": NEAR, "denoised": NEAR},
            {"clean": NEAR, "noisy": APART, "denoised": NEAR},
            "a is better than b in clean audio, and the difference is real: its equal error rate (EER) is 0% "
            "against 25%; in noisy audio, b is clearly better; "
            "in denoised audio, no detector is clearly better.",
        ),
    ],
)
def test_of_two_detectors_it_says_which_is_better_and_whether_that_is_real(a, b, said):
    assert conclusion(run_of_means({"a": a, "b": b}))[0] == said


def test_a_small_eer_keeps_two_decimals_and_a_rare_error_is_not_none():
    run = run_of_means({"d": {"clean": {"real": -0.96, "fake": 0.96}}})
    assert "(EER) of 2.00% (" in conclusion(run)[0] and "| 2.00 (" in export(run, format="markdown")
    assert [share(rate) for rate in (0, 0.0003, 0.036, 0.9997, 1)] == [
        "0%",
        "0.03%",
        "3.6%",
        "99.97%",
        "100%",
    ]


@pytest.mark.parametrize(("higher_is", "typed"), [("fake", "2.7505"), ("real", "-2.7505")])
def test_a_chosen_threshold_is_in_the_sentences_charts_and_exports_as_it_was_typed(higher_is, typed):
    means = {"real": -3, "easy": 3, "hard": 1}
    run = run_of_means({"d": {"clean": means, "noisy": means}}, {"d": Threshold(2.7505, "given")})
    run = replace(run, provenance=run.provenance | {"higher_is": higher_is})
    assert f"threshold of {typed} " in conclusion(run)[1] and "misses 69% of all" in conclusion(run)[1]
    for gallery in (*main_galleries(run), *further_galleries(run)):
        assert f"threshold of {typed} (chosen by the user)" in gallery.caption
    for table in (None, "pooled", "mistakes"):
        assert all(f" {typed} " in export(run, table=table, format=form) for form in ("markdown", "latex"))
        row = next(csv.DictReader(io.StringIO(export(run, table=table))))
        assert row["file_threshold" if higher_is == "real" else "threshold"] == typed
