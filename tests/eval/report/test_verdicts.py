"""The wording of a study. Its figures are tested in test_study_findings.py."""

import pytest
from simulation import run_of_means, study_of_means

from foice_eval.report.verdict import headline, limits, losses, rate, verdicts
from foice_eval.results.thresholds import Threshold
from foice_eval.workflows.study import Variant, add_study


def before_and_after(where=None, **conditions):
    """For each condition, each generator's mean score before and after plain fine-tuning."""
    means = {
        training: {
            condition: {generator: pair[at] for generator, pair in generators.items()}
            for condition, generators in conditions.items()
        }
        for at, training in enumerate(("base", "plain"))
    }
    return study_of_means(means, where=where).study


@pytest.mark.parametrize(
    ("means", "sentence"),
    [
        (
            {"real": (-3, -3), "target": (-3, 3), "new": (-3, -3), "newer": (-3, -3)},
            "Fine-tuning taught the detector to catch target (EER 50% to 0%), "
            "but not the 2 unseen generators (50% to 50%).",
        ),
        (
            {"real": (-3, -3), "target": (-3, 3), "known": (3, -3)},
            "Fine-tuning taught the detector to catch target (EER 50% to 0%), "
            "but made it worse on the seen generator known (0% to 50%).",
        ),
        (
            {"real": (-3, 3), "target": (-3, 3)},
            "Fine-tuning left the EER on target at 50%; false alarms rose from 0% to 100%.",
        ),
        (
            {"real": (-3, -3), "target": (-1.09, 3), "new": (-1, -1.09)},
            "Fine-tuning moved the EER on target from 2% to 0%, and on the unseen generator new "
            "from 0% to 2%, but both could be chance.",
        ),
        (
            {"real": (-9, -9), "target": (-9, -3)},
            "Fine-tuning made the detector better at detecting target (EER 50% to 0%, "
            "though its threshold misses 100%).",
        ),
    ],
)
def test_the_one_sentence(means, sentence):
    study = before_and_after(clean=means)
    assert headline(study) == study["verdict"][0] == sentence and losses(study) == []


def test_a_trade_of_one_error_for_the_other_is_called_one():
    (verdict,) = verdicts(before_and_after(clean={"real": (-3, 3), "target": (-3, 3)}))
    assert "missed fakes fell from 100% to 0%, but only at the cost of more false alarms" in verdict


def test_the_best_method_is_shown_with_its_own_losses():
    base, clean = {"real": -3, "target": -3, "new": 3}, {"real": -3, "target": 3, "new": -3}
    means = {
        "base": {"clean": base, "noisy": base},
        "recalibrated": {"clean": base, "noisy": base},
        "plain": {"clean": base, "noisy": base},
        "expert": {"clean": clean, "noisy": {"real": 3, "target": 9, "new": 9}},
    }
    study = study_of_means(means, {"recalibrated": Threshold(9, "calibrated")}).study
    assert headline(study) == (
        "In clean audio, expert fine-tuning taught the detector to catch target (EER 50% to 0%), "
        "but made it worse on the unseen generator new (0% to 50%); other errors rose clearly."
    )
    (loss,) = losses(study)
    assert (
        loss.startswith("After expert fine-tuning")
        and "false alarms in noisy audio rose from 0% to 100%" in loss
    )
    assert [each.split()[1] for each in verdicts(study)] == ["plain", "expert", "recalibration"]


def test_what_was_not_tested_is_named():
    run = run_of_means({name: {"clean": {"real": -3, "target": 3}} for name in ("base", "plain")})
    variants = {"base": Variant("base"), "plain": Variant("base", "plain")}
    study = add_study(run, variants, ["target"], generators=["speecht5", "target"]).study
    untested, forgetting = limits(study)
    assert study["untested"] == ["speecht5"] and untested.startswith("speecht5 was not tested")
    assert "forgetting was not measured" in forgetting and study["verdict"][-2:] == [untested, forgetting]


def test_a_target_that_was_left_out_is_not_called_no_gain():
    study = before_and_after("generator=known", clean={"real": (-3, -3), "target": (-3, 3), "known": (3, 3)})
    assert study["untested"] == ["target"] and study["findings"][0]["target"] is None
    assert headline(study).startswith("Fine-tuning was not tested on target")


def test_unseen_is_doubted_where_the_training_data_is_unknown():
    study = before_and_after(clean={"real": (-3, -3), "target": (3, 3), "new": (3, 3)})
    assert study["unknown_training"] == ["base"] and "may include the unseen" in limits(study)[0]


def test_nearly_none_is_not_rounded_to_none():
    assert list(map(rate, [0, 0.003, 0.434, 0.997, 1])) == ["0%", "0.3%", "43%", "99.7%", "100%"]
