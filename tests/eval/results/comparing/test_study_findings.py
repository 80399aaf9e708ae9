import numpy as np
import pandas as pd
import pytest

from foice_eval.results.comparing.study import find_changes

QUESTIONS = ("target", "seen", "unseen", "false_alarms", "missed")
ROLES = {"target": "target", "known": "seen"}


def scores_of(detector, means, dataset="data", condition="clean", clips=100, seed=0):
    """Each generator's clips lie within 1 of its mean."""
    rng = np.random.default_rng(seed)
    return pd.concat(
        pd.DataFrame(
            {"id": [f"{name}-{at}" for at in range(clips)], "generator": name, "speaker": ""}
        ).assign(
            detector=detector,
            dataset=dataset,
            condition=condition,
            label=int(name != "real"),
            score=mean + rng.permutation(np.linspace(-0.99, 0.99, clips)),
        )
        for name, mean in means.items()
    )


def changes(*tables, thresholds=None):
    """A detector is named after its training, with any seed after a hyphen."""
    scores = pd.concat(tables, ignore_index=True)
    has_fakes = scores.groupby("dataset").label.transform("max") == 1
    places = scores[(scores.label == 1) | ~has_fakes][["detector", "dataset", "condition", "generator"]]
    rows = [
        row
        | {"base": "base", "training": row["detector"].partition("-")[0]}
        | {"role": ROLES.get(row["generator"], "unseen"), "method": "interpolated", "score_type": "log_odds"}
        | {"threshold": (thresholds or {}).get(row["detector"], 0.0)}
        for row in places.drop_duplicates().to_dict("records")
    ]
    return find_changes(rows, scores)


def before_and_after(**means):
    sides = enumerate(("base", "plain"))
    return changes(*(scores_of(name, {key: pair[at] for key, pair in means.items()}) for at, name in sides))


def directions(finding):
    return [finding[key] and finding[key]["direction"] for key in QUESTIONS]


def test_each_question_and_each_cell_has_its_answer():
    rows, (finding,), cells = before_and_after(
        real=(-6, -6), target=(-6, 6), shifted=(6, -2), known=(6, -6), same=(6, 6)
    )
    assert directions(finding) == ["better", "worse", "no clear change", "no clear change", "worse"]
    assert (finding["missed"]["a"], finding["missed"]["b"]) == (0.25, 0.5)
    assert finding["generators"] == {"target": ["target"], "seen": ["known"], "unseen": ["same", "shifted"]}
    keys = ("outcome", "separation", "operating_point")
    assert {cell["generator"]: tuple(map(cell.get, keys)) for cell in cells} == {
        "target": ("gained", "better", "better"),
        "shifted": ("shifted threshold", "no clear change", "worse"),
        "known": ("lost separation", "worse", "worse"),
        "same": ("within noise", "no clear change", "no clear change"),
    }
    for row in rows:
        assert (row["change"] is None) == (row["training"] == "base")


def test_fewer_misses_bought_with_false_alarms_are_no_gain():
    _, (finding,), (cell,) = before_and_after(real=(-3, 3), target=(-3, 3))
    assert directions(finding) == ["no clear change", None, None, "worse", "traded"]
    assert (cell["operating_point"], cell["outcome"]) == ("worse", "shifted threshold")


def test_a_collapse_that_the_mean_hides_is_found():
    _, (finding,), _ = before_and_after(real=(-3, -3), target=(3, 3), up=(-3, 3), down=(3, -3))
    assert directions(finding)[2:] == ["no clear change"] * 3
    assert [(loss["generator"], loss["rate"], loss["b"]) for loss in finding["losses"]] == [
        ("down", "far", 1),
        ("down", "eer", 0.5),
    ]


@pytest.mark.parametrize("generators", [3, 8])
def test_noise_is_rarely_called_a_loss(generators):
    rng, means = np.random.default_rng(0), {"real": 0} | {f"g{at}": 0 for at in range(generators)}
    tables = [scores_of(name, means, clips=30) for name in ("base", "plain")]

    def has_a_loss():
        _, (finding,), cells = changes(
            *(each.assign(score=rng.normal(2 * each.label - 1)) for each in tables)
        )
        return (
            "worse" in directions(finding) + [each["operating_point"] for each in cells] or finding["losses"]
        )

    assert sum(bool(has_a_loss()) for _ in range(12)) <= 1


def test_seeds_are_averaged_and_add_no_clips():
    base, tuned = {"real": -0.5, "target": 0}, {"real": -0.5, "target": 0.5}
    one = changes(scores_of("base", base), scores_of("plain", tuned, seed=1)).findings[0]
    copies = (scores_of(f"plain-{seed}", tuned, seed=1) for seed in range(3))
    _, (three,), (cell,) = changes(scores_of("base", base), *copies)
    assert (three["seeds"], cell["seeds"]) == (3, 3)
    assert three["target"]["interval"] == pytest.approx(one["target"]["interval"])


def test_further_datasets_join_their_condition_with_their_own_real_clips():
    tables = [
        table
        for name, shift in (("base", 0), ("plain", 6))
        for table in (
            scores_of(name, {"real": -3, "target": 3}, condition="noisy"),
            scores_of(name, {"real": -3, "target": 3}),
            scores_of(name, {"real": -9, "speecht5": -3 - shift}, "mlaad", "clean@mlaad"),
            scores_of(name, {"real": shift - 3}, "calls", "clean@calls"),
        )
    ]
    clean, noisy = changes(*tables).findings
    assert (clean["condition"], noisy["condition"], noisy["unseen"]) == ("clean", "noisy", None)
    assert (clean["unseen"]["a"], clean["unseen"]["b"]) == (0, 0.5)
    assert clean["false_alarms"]["b"] == pytest.approx(1 / 3)


def test_recalibration_is_a_control_that_changes_no_eer():
    base = {"real": 3, "target": 3, "known": 9}
    tables = [scores_of(name, base) for name in ("base", "recalibrated")]
    tables.append(scores_of("expert", {"real": -3, "target": 3, "known": 3}))
    _, (control, expert), cells = changes(*tables, thresholds={"recalibrated": 5})
    assert directions(control) == ["no clear change", "no clear change", None, "traded", "worse"]
    assert directions(expert) == ["better", "no clear change", None, "better", "no clear change"]
    beyond = {cell["generator"]: cell["from_recalibrated"] for cell in cells if cell["training"] == "expert"}
    assert (beyond["target"]["far"]["difference"], beyond["target"]["frr"]["difference"]) == (-1, 0)


def test_only_clips_that_every_detector_scored_are_compared():
    means = {"real": -0.5, "target": 0.5}
    base, tuned = scores_of("base", means), scores_of("plain", means)
    (finding,) = changes(base, tuned[(tuned.score > 0) == tuned.label]).findings
    assert finding["target"]["a"] == finding["target"]["b"] == 0
    assert changes(tuned).findings == []
