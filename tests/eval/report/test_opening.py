"""What a result opens with, for each question that can be asked."""

from dataclasses import replace

import pytest
from simulation import run_of_means, selected_run, simulated_run, study_of_means

from foice_eval.report.opening import open_with
from foice_eval.results.thresholds import Threshold
from foice_eval.text import counted, share, some
from foice_eval.workflows.metrics import metrics

APART, NEAR = {"real": -3, "fake": 3}, {"real": -0.5, "fake": 0.5}


def bars(picture):
    """The value of each bar, by its column's title and its row's name."""
    names = picture.columns[0].texts
    return {
        column.heading or column.title: {
            name: round(bar.value, 4) for name, bar in zip(names, column.bars, strict=True)
        }
        for column in picture.columns
        if column.bars
    }


def test_one_detector_opens_with_three_figures_and_where_they_are_worse():
    run = run_of_means({"d": {"clean": APART, "noisy": NEAR, "denoised": {"real": 0.86, "fake": 6}}})
    opening = open_with(run)
    assert [each.value for each in opening.figures] == [0, 0, 0]
    assert [each.elsewhere for each in opening.figures[1:]] == [
        "up to 25% in noisy audio",
        "up to 93% in denoised audio",
    ]
    assert list(bars(opening.picture)["EER %"].items()) == [("noisy", 0.25), ("clean", 0), ("denoised", 0)]


def test_each_condition_keeps_its_own_bars_and_the_hardest_generator_is_first():
    clean, noisy = {"real": -3, "easy": 3, "hard": -2}, {"real": -3, "easy": 3, "hard": -3}
    opening = open_with(run_of_means({"d": {"clean": clean, "noisy": noisy}}))
    assert opening.picture.columns[0].texts == ["hard", "easy"]
    assert bars(opening.picture) == {"clean": {"hard": 0.25, "easy": 0}, "noisy": {"hard": 0.5, "easy": 0}}
    assert "50% on hard in noisy audio" in opening.sentence


@pytest.mark.parametrize(
    ("a", "b", "order", "is_clear"),
    [(NEAR, APART, ["b", "a"], True), (APART, {"real": -0.96, "fake": 0.96}, ["a", "b"], False)],
)
def test_detectors_are_ranked_and_only_a_clear_lead_is_called_one(a, b, order, is_clear):
    opening = open_with(run_of_means({"a": {"clean": a}, "b": {"clean": b}}))
    assert opening.picture.columns[0].texts == order and opening.sentence.startswith(order[0])
    assert ("not clearly" in opening.sentence) != is_clear


def test_over_several_datasets_the_large_figures_are_the_sentence_s_own():
    run = simulated_run({"good": 3, "poor": 1}, {"x": 2, "y": 3})
    opening, best = open_with(run), run.leaderboard[0]
    assert [each.value for each in opening.figures] == [best["mean_eer"], best["worst_eer"]]
    assert opening.figures[1].meaning == f"on {best['worst_dataset']}"


def test_a_lone_generator_is_named():
    means = {"real": -0.5, "facevc": 0.5}
    for detectors in ("a", "ab"):
        assert (
            "against facevc"
            in open_with(run_of_means({name: {"clean": means} for name in detectors})).sentence
        )


def test_another_winner_in_another_condition_is_said():
    run = run_of_means({"a": {"clean": APART, "noisy": NEAR}, "b": {"clean": NEAR, "noisy": APART}})
    opening = open_with(run)
    assert bars(opening.picture) == {"clean": {"a": 0, "b": 0.25}, "noisy": {"a": 0.25, "b": 0}}
    assert opening.also == ["In noisy audio, b is clearly the best."]


def test_cross_opens_with_the_weakest_real_corpus_and_five_sorted_bars(shared):
    folder = shared / "data/cross_testing"
    run = metrics(
        folder / "tcm.txt",
        key=folder / "key.csv",
        higher_is="real",
        cross="corpus",
        where="generator=microsoft_speecht5_tts",
    )
    opening = open_with(run)
    assert list(bars(opening.picture)["Mean EER %"].items()) == [
        ("ami_ihm", 0.3083),
        ("ami_sdm", 0.286),
        ("librispeech_test_other", 0.1533),
        ("librispeech_test_clean", 0.09),
        ("vctk", 0.015),
    ]
    assert "ami_ihm" in opening.sentence and opening.figures[0].text == "30.83%"


def test_by_a_column_that_only_real_clips_vary_in_gives_the_cross_result():
    scores = simulated_run({"d": 2}).scores
    scores = scores.assign(room=scores.corpus.where(scores.label == 0))
    by, cross = (
        open_with(selected_run(scores, {"d": Threshold()}, {}, {key: "room"})) for key in ("by", "cross")
    )
    assert by.subject == "real" and (by.sentence, bars(by.picture)) == (cross.sentence, bars(cross.picture))


def test_the_question_asked_leads_and_each_other_gets_a_sentence():
    run = simulated_run({"good": 3, "poor": 1}, {"data": 4}, by="generator")
    opening = open_with(run)
    assert bars(opening.picture) == {
        name: {row["value"]: round(row["eer"], 4) for row in run.by if row["detector"] == name}
        for name in ("good", "poor")
    }
    assert len(opening.also) == 1 and opening.also[0].startswith("good has the lowest EER")


@pytest.mark.parametrize(("hard", "overlap"), [(0.4, True), (-0.5, False)])
def test_the_worst_slice_says_when_the_best_is_close(hard, overlap):
    run = run_of_means({"d": {"clean": {"real": -0.5, "easy": 0.5, "hard": hard}}})
    sliced = selected_run(run.scores, run.thresholds, {}, {"by": "generator"})
    assert ("overlap" in open_with(sliced).sentence) == overlap


def test_a_picture_of_one_dataset_among_several_names_it():
    assert open_with(simulated_run({"d": 2}, {"x": 2, "y": 3}, cross="corpus")).picture.title.endswith(
        " on x"
    )


def test_a_handful_of_clips_is_marked_and_is_never_named_the_worst():
    scores = simulated_run({"d": 4}, {"data": 4}).scores
    scores.loc[scores.generator == "g0", "score"] = -2
    run = selected_run(scores, {"d": Threshold()}, {}, {})
    opening = open_with(run)
    assert opening.picture.columns[0].flat()[0] == "g0 (few clips)" and "g0" not in opening.sentence
    short = open_with(run, most_rows=3).picture
    assert "g0" not in short.columns[0].texts and "few clips" in short.note


def test_fakes_alone_are_compared_by_their_misses():
    opening = open_with(run_of_means({"d": {"clean": {"easy": 3, "hard": -3}}}))
    assert bars(opening.picture) == {"Missed fakes %": {"hard": 1, "easy": 0}}
    assert [each.value for each in opening.figures] == [0.5] and "100% on hard" in opening.sentence


def test_a_study_has_a_row_for_each_method_with_what_it_is():
    base = {"real": -3, "target": -3, "other": 3}
    plain, expert = {"real": 0.5, "target": 3, "other": 0.5}, {"real": -3, "target": 3, "other": 3}
    run = study_of_means({"base": {"clean": base}, "plain": {"clean": plain}, "expert": {"clean": expert}})
    picture = open_with(run).picture
    methods, target, unseen, false_alarms = picture.columns
    assert methods.texts == ["plain", "expert"] and all(methods.asides)
    assert [(bar.before, bar.value, bar.direction) for bar in target.bars] == [(0.5, 0, "better")] * 2
    assert [(bar.before, bar.value) for bar in unseen.bars] == [(0, 0.5), (0, 0)]
    assert [bar.value for bar in false_alarms.bars] == [0.75, 0] and false_alarms.asides == ["worse", ""]


def test_shortcuts_are_a_finding():
    rows = [{"detector": "d", "cue": cue, "taken": cue == "silence"} for cue in ("silence", "loudness")]
    run = replace(simulated_run({"d": 2}), shortcuts=rows)
    assert open_with(run).also == ["The scores of d depend on silence."]


def test_figures_and_names_as_text():
    assert [share(rate) for rate in (0, 0.0003, 0.036, 0.9997, 1)] == [
        "0%",
        "0.03%",
        "3.6%",
        "99.97%",
        "100%",
    ]
    assert [counted(number, "clip") for number in (0, 1, 1200)] == ["0 clips", "1 clip", "1,200 clips"]
    assert [some(names) for names in ("a", "abcd", "abcde")] == ["a", "a, b, c and d", "a, b, c and 2 more"]


@pytest.mark.parametrize("seen", [True, False, None])
def test_the_sentence_says_when_every_generator_was_trained_on(seen):
    run = run_of_means({"d": {"clean": NEAR}})
    run = replace(run, results=[row | {"seen": seen} for row in run.results])
    assert ("trained on" in open_with(run).sentence) == bool(seen)
