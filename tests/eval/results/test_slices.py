import numpy as np
import pandas as pd
import pytest
from simulation import selected_run
from sklearn.metrics import roc_curve

from foice_eer_metric import InputError
from foice_eval import metrics
from foice_eval.results.thresholds import Threshold


def table(detector="d", dataset="x", skill=2.0, seed=0, clips=240):
    """Real speech of the corpus `meeting` scores high, and the generator `weak` low."""
    rng, row = np.random.default_rng(seed), np.arange(clips)
    label, corpus = row % 2, np.array(["studio", "meeting"])[row // 2 % 2]
    generator = np.where(label, np.array(["strong", "weak"])[row // 4 % 2], "real")
    score = rng.normal(skill * label + (corpus == "meeting") * (1 - label) - (generator == "weak"))
    names = {"detector": detector, "dataset": dataset, "condition": "clean", "speaker": ""}
    described = {"corpus": corpus, "family": np.where(label, "tts", None), "duration": 1 + row / 10}
    return pd.DataFrame(
        {**names, "id": row.astype(str), "label": label, "generator": generator, "score": score, **described}
    )


def analysed(scores, **selection):
    return selected_run(scores, dict.fromkeys(scores.detector, Threshold()), {}, selection)


def eer(clips):
    frr, caught, _ = roc_curve(clips.label, clips.score)
    return pytest.approx(np.interp(0, frr + caught - 1, frr))


def test_by_measures_each_value_among_its_own_clips():
    scores = table()
    rows = metrics(scores, by="Corpus").by
    assert [(row["column"], row["value"], row["n_real"], row["too_small"]) for row in rows] == [
        ("corpus", "meeting", 60, False),
        ("corpus", "studio", 60, False),
    ]
    assert [row["eer"] for row in rows] == [
        eer(scores[scores.corpus == name]) for name in ("meeting", "studio")
    ]
    assert all(row["eer_interval"][0] < row["eer"] < row["eer_interval"][1] for row in rows)


@pytest.mark.parametrize("as_text", [False, True])
def test_numbers_are_binned_and_no_clip_is_lost(as_text):
    scores = table()
    scores.loc[:3, "duration"] = np.nan
    scores["duration"] = scores.duration.map(str, "ignore") if as_text else scores.duration
    rows = analysed(scores, by="duration").by
    assert (rows[0]["value"][:7], rows[3]["value"][-7:], rows[4]["value"]) == ("1.4 to ", "to 24.9", "(none)")
    assert [row["n_real"] + row["n_fake"] for row in rows] == [59, 59, 59, 59, 4]
    assert [row["too_small"] for row in rows] == [False] * 4 + [True]


def test_a_column_that_describes_fakes_alone_keeps_the_real_clips():
    scores = table()
    (row,) = analysed(scores, by="family").by
    assert (row["value"], row["all_real_clips"], row["eer"]) == ("tts", True, eer(scores))
    (row,) = analysed(scores, where="generator=WEAK").results
    assert (row["n_real"], row["n_fake"]) == (120, 60)


@pytest.mark.parametrize(
    ("where", "clips"),
    [
        ("corpus=studio", 120),
        (["corpus=studio", "corpus=meeting"], 240),
        (["corpus = studio", "label=fake"], 60),
        ({"duration": [1, "1.10"]}, 2),
        ({"id": 7}, 1),
    ],
)
def test_where(where, clips):
    assert len(analysed(table(), where=where).scores) == clips


@pytest.mark.parametrize(
    ("slicing", "message"),
    [
        ({"by": "codec"}, "no column 'codec'; they have .*corpus"),
        ({"where": "corpus=studi"}, "they have meeting, studio"),
        ({"where": "corpus"}, "COLUMN=VALUE"),
        ({"where": ["id=0", "corpus=meeting"]}, "together"),
        ({"by": "id"}, "limit for slices"),
    ],
)
def test_mistakes(slicing, message):
    with pytest.raises(InputError, match=message):
        metrics(table(clips=600), **slicing)


def test_cross_and_own_corpus():
    scores = table()
    run = analysed(scores, cross="corpus")
    real, fake = scores[scores.label == 0], scores[scores.label == 1]
    for row in run.cross:
        assert row["eer"] == eer(
            pd.concat([real[real.corpus == row["real"]], fake[fake.generator == row["generator"]]])
        )
    meeting, studio = run.cross_summary
    assert (meeting["real"], meeting["worst_generator"], meeting["generators"]) == ("meeting", "weak", 2)
    assert meeting["mean_eer"] == pytest.approx((run.cross[0]["eer"] + run.cross[1]["eer"]) / 2)
    assert studio["frr"] == (real[real.corpus == "studio"].score >= 0).mean()
    assert len(run.own_corpus) == 4
    for row in run.own_corpus:
        own = scores[scores.corpus == row["real"]]
        assert row["eer"] == eer(own[own.generator.isin(["real", row["generator"]])])


def test_datasets_keep_their_own_real_clips_and_detectors_are_ranked():
    skills = {"best": (4, 4), "twin": (4, 3.9), "uneven": (9, 0.5), "poor": (1.5, 1.5)}
    parts = {
        (name, dataset): table(name, dataset, skill, seed)
        for name, own in skills.items()
        for seed, (dataset, skill) in enumerate(zip("xy", own, strict=True))
    }
    run = analysed(pd.concat(parts.values()))
    assert [row["eer"] for row in run.pooled] == [eer(part) for part in parts.values()]
    assert {row["n_real"] for row in run.results} == {120}
    assert [(row["detector"], row["tied_with_best"]) for row in run.leaderboard] == [
        ("best", True),
        ("twin", True),
        ("uneven", False),
        ("poor", False),
    ]
    assert [(row["rank"], row["rank_by_worst"]) for row in run.leaderboard[2:]] == [(3, 4), (4, 3)]


def test_large_numbers_are_binned_and_a_corpus_may_have_a_capital():
    run = analysed(
        table().assign(time=1_700_000_000 + np.arange(240)).rename(columns={"corpus": "Corpus"}), by="time"
    )
    assert (len(run.by), run.by[0]["value"]) == (4, "1700000000 to 1700000059.75")
    assert len(run.own_corpus) == 4


@pytest.mark.parametrize("of_fakes", [None, "mlaad", "studio"])
def test_by_a_column_that_only_real_clips_vary_in_gives_the_cross_result(of_fakes):
    scores = table()
    scores["corpus"] = scores.corpus.where(scores.label == 0, of_fakes)
    run = analysed(scores, by="corpus")
    assert (
        bool(run.by) == (of_fakes == "studio") and run.cross == analysed(scores, cross="corpus").cross != []
    )


@pytest.mark.parametrize(
    ("column", "code"), [("generator", "too_many_generators"), ("detector", "too_many_detectors")]
)
def test_a_run_that_would_take_hours_is_refused(column, code):
    scores = table(clips=1200)
    with pytest.raises(InputError) as refusal:
        analysed(scores.assign(**{column: "name" + scores.id}))
    assert refusal.value.code == code


def test_so_is_a_cross_table_of_too_many_rows():
    scores = table(clips=400)
    with pytest.raises(InputError) as refusal:
        analysed(scores.assign(generator=scores.id.where(scores.label == 1, "real")), cross="id")
    assert refusal.value.code == "too_many_rows"
