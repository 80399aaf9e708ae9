import json

import numpy as np
import pandas as pd
import pytest
from support import python

from foice_dataset.support.progress import reported_to
from foice_eer_metric import InputError
from foice_eval import Run, metrics
from foice_eval.results.summary import summary

KEY = "id,label\na,real\nb,real\nc,fake\nd,fake\n"


@pytest.fixture
def files(tmp_path):
    def save(*contents):
        for index, content in enumerate(contents):
            (tmp_path / f"{index}.txt").write_text(content)
        return [tmp_path / f"{index}.txt" for index in range(len(contents))]

    return save


@pytest.mark.parametrize(
    ("scores", "key", "nearest", "interpolated", "min_dcf", "attacks"),
    [
        (
            "rawgat_st_mul.txt",
            "asvspoof2019_la_eval.key.txt",
            1.0601,
            1.0605,
            0.02989,
            {"A08": 0.5297, "A17": 1.7452, "A18": 3.0898},
        ),
        ("rawgat_st_add.txt", "asvspoof2019_la_eval.key.txt", 1.1586, 1.1615, 0.03228, {}),
        ("xlsr_mamba.txt", "in_the_wild.key.csv", 6.7093, 6.7074, 0.17285, {}),
    ],
)
def test_published_figures(foice, shared, scores, key, nearest, interpolated, min_dcf, attacks):
    command = [
        "metrics",
        shared / "data/scores" / scores,
        "--key",
        shared / "data/scores" / key,
        *(["--higher-is", "real"] if "mamba" in scores else []),
        "--json",
    ]
    default, asvspoof = json.loads(foice(*command)), json.loads(foice(*command, "--method", "nearest"))
    assert (round(100 * default["eer"], 4), round(100 * asvspoof["eer"], 4)) == (interpolated, nearest)
    assert round(default["min_dcf"], 5) == min_dcf
    assert {name: round(100 * asvspoof["by_generator"][name]["eer"], 4) for name in attacks} == attacks
    assert default["eer_interval"][0] < default["eer"] < default["eer_interval"][1]


@pytest.mark.parametrize(
    ("scores", "threshold"),
    [("/x/d.wav 0.1\nC.flac 0.3\nb 0.6\na.wav 0.9\n", 0.5), ("d -4\nc -1\nb 1\na 2\n", 0)],
)
def test_higher_is_real_and_joining_by_id(foice, files, scores, threshold):
    scores, key = files(scores, KEY)
    result = json.loads(foice("metrics", scores, "--key", key, "--higher-is", "real", "--json"))
    assert (result["eer"], result["accuracy"], result["threshold"]) == (0, 1, threshold)
    assert json.loads(foice("metrics", scores, "--key", key, "--higher-is", "fake", "--json"))["eer"] == 1


def test_missing_extra_and_duplicate_ids(foice, files):
    scores, key, repeated = files("a 1\nc 3\nd 4\nx 5\ny 6\n", KEY, "a 1\nb 2\na 3\n")
    message = foice("metrics", scores, "--key", key, fails=1)
    assert "1 id missing from 0.txt: b" in message and "2 ids extra, not in 1.txt: x, y" in message
    partial = json.loads(foice("metrics", scores, "--key", key, "--partial", "--json"))
    assert [clip["id"] for clip in partial["skipped"]] == ["b", "x", "y"]
    assert "disagree: a" in foice("metrics", repeated, "--key", key, fails=1)
    assert "--key" in foice("metrics", scores, fails=1)


def test_each_detector_must_score_every_clip(foice, files):
    scores, key = files("detector,id,score\nX,a,1\nX,b,2\nX,c,3\nX,d,4\nY,a,1\nY,d,4\n", KEY)
    assert "b (Y, all), c (Y, all)" in foice("metrics", scores, "--key", key, fails=1)
    assert metrics(scores, key=key, detector="X").pooled[0]["n_real"] == 2


def test_tiny_probabilities_of_real_keep_their_order(foice, files):
    scores, key = files("a 1e-18\nb 1e-19\nc 1e-25\nd 0\n", KEY)
    assert json.loads(foice("metrics", scores, "--key", key, "--higher-is", "real", "--json"))["eer"] == 0


def test_labels_that_contradict_the_key(foice, files):
    scores, key = files("a fake 1\nb real 2\nc fake 3\nd fake 4\n", KEY)
    assert "disagree on 1 label: a" in foice("metrics", scores, "--key", key, fails=1)


def test_compare_pairs_by_id(foice, files):
    rows = range(200)
    key, weak, strong = files(
        "".join(f"c{row} {'spoof' if row % 2 else 'bonafide'}\n" for row in rows),
        "".join(f"c{row} {row % 7 + 2 * (row % 2) + row / 1000}\n" for row in rows),
        "".join(f"audio/c{row}.wav {row % 7 + 9 * (row % 2) + row / 1000}\n" for row in reversed(rows)),
    )
    result = json.loads(foice("compare", weak, strong, "--key", key, "--json"))
    assert result["eer"]["b"] == 0 and result["eer"]["interval"][1] < 0 and result["eer"]["p_value"] < 0.001
    assert "(B) is clearly better" in foice("compare", weak, strong, "--key", key)
    assert json.loads(foice("compare", weak, weak, "--key", key, "--json"))["eer"]["p_value"] == 1


def test_score_files_never_import_torch(files, tmp_path):
    scores, key = files("a 1\nb 2\nc 3\nd 4\n", KEY)
    script = "import sys; from foice_eval.cli import main; main(sys.argv[1:]); print('torch' in sys.modules)"
    output = python("-c", script, "metrics", scores, "--key", key, "--report", tmp_path / "report.html")
    assert output.split()[-1] == "False"
    assert "</svg>" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("command", "description"), [("metrics", "Measuring"), ("compare", "Comparing")])
def test_progress_counts_the_generators(foice, tmp_path, command, description):
    rows = "a,0.1,real,-\nb,0.6,real,-\nc,0.4,fake,A01\nd,0.9,fake,A02\n"
    (tmp_path / "scores.csv").write_text(f"id,score,label,attack\n{rows}")
    files, heard = [tmp_path / "scores.csv"] * (2 if command == "compare" else 1), []
    with reported_to(lambda *progress: heard.append(progress)):
        foice(command, *files)
    assert heard == [(description, 0, 2), (description, 1, 2)]


LABELS = np.tile([0, 1], 50)
LOG_ODDS = np.random.default_rng(0).normal(3 * LABELS - 1.5)
PROBABILITY = 1 / (1 + np.exp(-LOG_ODDS))
ACCURACY = ((LOG_ODDS >= 0) == LABELS).mean()


def clips(**columns):
    words = np.where(LABELS, "fake", "real")
    return pd.DataFrame({"id": [f"c{row}" for row in range(100)], "label": words} | columns)


def refusal(*arguments, **options):
    with pytest.raises(InputError) as raised:
        metrics(*arguments, **options)
    return raised.value


@pytest.mark.parametrize(
    ("name", "values", "score_type", "threshold"),
    [
        ("logp_spoof", np.log(PROBABILITY), "log_probability", np.log(0.5)),
        ("bonafideLogProb", np.log(1 - PROBABILITY), "log_probability", np.log(0.5)),
        ("log_softmax", np.log(PROBABILITY), "log_probability", np.log(0.5)),
        ("Fake (%)", 100 * PROBABILITY, "percent", 50),
        ("real_pct", 100 - 100 * PROBABILITY, "percent", 50),
        ("confidence", 100 * PROBABILITY, "percent", 50),
        ("p_real", 1 - PROBABILITY, "probability", 0.5),
        ("cm-score", -LOG_ODDS, "log_odds", 0),
        ("score", LOG_ODDS, "log_odds", 0),
        ("score", 100 * PROBABILITY, "unknown", None),
        ("score", np.log(PROBABILITY / PROBABILITY.max()) + 1e-7, "unknown", None),
        ("fake_percent", PROBABILITY, "unknown", None),
        ("prob", np.log(PROBABILITY), "unknown", None),
        ("fakelogprob", np.log(PROBABILITY), "log_probability", np.log(0.5)),
        ("log10_prob_fake", np.log10(PROBABILITY), "unknown", None),
        ("confidence", 10 * PROBABILITY, "unknown", None),
        ("nll_real", -np.log(1 - PROBABILITY), "unknown", None),
        ("distance_to_real", np.exp(LOG_ODDS), "unknown", None),
    ],
)
def test_the_scale_comes_from_the_name_or_is_left_open(name, values, score_type, threshold):
    run = metrics(clips(**{name: values}))
    (row,), (own,) = run.pooled, run.thresholds.values()
    assert (row["score_type"], own.written) == (score_type, pytest.approx(threshold))
    assert row["accuracy"] == (None if threshold is None else ACCURACY)
    assert row["eer"] == metrics(clips(score=LOG_ODDS)).pooled[0]["eer"]
    assert run.written_scores.tolist() == values.tolist()


def test_an_assumed_direction_stops_and_a_stated_one_is_obeyed():
    right = metrics(clips(score=LOG_ODDS)).pooled[0]["eer"]
    stop = refusal(clips(score=-LOG_ODDS))
    assert stop.code == "unclear_direction"
    assert (stop.data["eer_if_fake"], stop.data["eer_if_real"]) == pytest.approx((1 - right, right))
    assert metrics(clips(score=-LOG_ODDS), higher_is="fake").pooled[0]["eer"] == pytest.approx(1 - right)
    assert metrics(clips(fake_score=-LOG_ODDS)).pooled[0]["eer"] == pytest.approx(1 - right)
    against_the_format = refusal(clips(**{"cm-score": LOG_ODDS}))
    assert against_the_format.data["eer_if_fake"] == pytest.approx(right)


def test_a_generator_that_fools_a_detector_is_no_reason_to_stop():
    fooling = (LABELS == 1) & (np.arange(100) < 20)
    table = clips(score=np.where(fooling, -9, LOG_ODDS), attack=np.where(fooling, "A17", "A01"))
    assert metrics(table, where="attack=A17").pooled[0]["eer"] == 1


@pytest.mark.parametrize("seed", range(5))
def test_a_detector_at_chance_is_measured(seed):
    assert 0.3 < metrics(clips(score=np.random.default_rng(seed).normal(size=100))).pooled[0]["eer"] < 0.7


def test_bare_labels_are_recorded():
    table = clips(label=LABELS, score=LOG_ODDS)
    assert metrics(table).provenance["bare_labels"] == {"fake": "1", "real": "0", "assumed": True}
    swapped = metrics(table, fake_label=0, higher_is="real")
    assert swapped.provenance["bare_labels"] == {"fake": "0", "real": "1", "assumed": False}
    assert metrics(clips(score=LOG_ODDS)).provenance["bare_labels"] is None
    assert refusal(clips(label=1 - LABELS, p_fake=PROBABILITY)).code == "unclear_labels"


@pytest.mark.parametrize("name", ["label", "y_true", "class", "is_fake"])
@pytest.mark.parametrize("cut", [0.5, 0.8])
def test_decisions_are_not_taken_for_labels_under_any_name(name, cut):
    table = clips(score=PROBABILITY.round(1)).drop(columns="label").assign(**{name: cut <= PROBABILITY})
    assert refusal(table).code == "labels_follow_scores"
    assert metrics(table, key=clips()).pooled[0]["eer"] > 0


def test_a_pipelines_label_and_confidence_are_not_measured_against_each_other():
    table = clips(
        label=np.where(LOG_ODDS >= 0, "fake", "real"), score=np.maximum(PROBABILITY, 1 - PROBABILITY)
    )
    assert refusal(table).code == "labels_follow_scores"
    assert refusal(table.assign(score=100 * table.score)).code == "labels_follow_scores"
    assert metrics(clips(score=0.5 + PROBABILITY / 2)).pooled[0]["frr"] == 1


PERFECT = LOG_ODDS + 20 * LABELS - 10


@pytest.mark.parametrize(
    ("evidence", "options"),
    [
        ({"attack": np.where(LABELS, "A01", "-")}, {}),
        ({"label": np.where(LABELS, np.repeat(["A01", "A02"], 50), "real")}, {"real_label": "real"}),
        ({"id": [f"deepfake/{'spoof' if row % 2 else 'bonafide'}/{row}.wav" for row in range(100)]}, {}),
        ({"label": None, "y_true": LABELS, "y_pred": LABELS}, {}),
        ({"score": PERFECT + 11}, {}),  # the classes alternate, and even odds lies among the real clips
        ({}, {"key": clips()}),
    ],
)
def test_a_perfect_detector_is_believed_where_something_else_agrees(evidence, options):
    table = clips(score=PERFECT)
    assert refusal(table).code == "labels_follow_scores"
    assert metrics(table.assign(**evidence).dropna(axis=1), **options).pooled[0]["eer"] == 0


def test_sorted_or_repeated_decisions_are_no_evidence():
    assert refusal(clips(score=PERFECT + 11).sort_values("score")).code == "labels_follow_scores"
    decided = clips(score=LOG_ODDS, is_fake=LOG_ODDS > 0).drop(columns="label")
    both = pd.concat([decided.assign(condition=name) for name in ("wav", "flac")])
    assert refusal(both).code == "labels_follow_scores"


def test_detectors_of_one_file_may_differ_in_scale_and_direction():
    def both(**columns):
        ((name, scores),) = columns.items()
        return pd.concat([clips(detector=key, **{name: own}) for key, own in zip("ab", scores, strict=True)])

    run = metrics(both(prob=[PROBABILITY, 100 * PROBABILITY]))
    assert [row["accuracy"] for row in run.pooled] == [None, ACCURACY]
    opposite = both(score=[LOG_ODDS, -LOG_ODDS])
    assert "detector='b'" in str(refusal(opposite))
    assert metrics(opposite, detector="b", higher_is="real").pooled[0]["accuracy"] == ACCURACY


def test_systems_are_not_pooled_where_no_id_repeats():
    table = pd.concat([clips(score=LOG_ODDS + shift, part=f"p{shift}") for shift in (0, 1)])
    numbered, in_folders = table.assign(id=range(200)), table.assign(id=table.part + "/" + table.id)
    for source, header in ((numbered, "model"), (in_folders, "codec")):
        assert refusal(source.rename(columns={"part": header})).data == {"column": header}
    for header in ("mic_model", "codec"):
        assert len(metrics(numbered.rename(columns={"part": header})).pooled) == 1
    grid = pd.concat([table.assign(noise=snr, score=table.score + snr) for snr in (0, 5)])
    assert "part, noise" in str(refusal(grid))


def test_conditions_are_pooled_only_if_they_share_no_clips():
    table = clips(score=LOG_ODDS)
    apart = summary(metrics(table.assign(condition=np.repeat(["mp3", "opus"], 50))))
    assert (apart["accuracy"], len(apart["pooled"])) == (ACCURACY, 2)
    both = pd.concat([table.assign(condition=name, id=f"{name}/" + table.id) for name in ("clean", "noisy")])
    assert "eer" not in summary(metrics(both))


@pytest.mark.parametrize("column", ["model", "model_name"])
@pytest.mark.parametrize("dropped", [[], ["id"]])
def test_detectors_under_another_header_are_not_pooled(column, dropped):
    table = pd.concat([clips(score=LOG_ODDS + shift, **{column: f"m{shift}"}) for shift in (0, 1)])
    assert f"detector={column}" in str(refusal(table.drop(columns=dropped)))
    assert len(metrics(table.drop(columns=dropped), columns={"detector": column}).pooled) == 2


def test_a_column_answers_to_the_users_name_for_it(files):
    table = clips(score=LOG_ODDS, attack=np.where(LABELS, np.repeat(["A01", "A02"], 50), "-"))
    (headerless,) = files(
        table[["id", "attack", "label", "score"]].to_csv(sep=" ", header=False, index=False)
    )
    for source in (table, headerless):
        assert [row["value"] for row in metrics(source, by="attack").by] == ["A01", "A02"]


@pytest.mark.parametrize("options", [{}, {"real_label": "real"}])
@pytest.mark.parametrize("row", ["Total,100,0.5", "Mean:,,0.5", ",TOTAL,50"])
def test_a_total_row_never_becomes_a_clip(files, row, options):
    error = refusal(*files(clips(score=PROBABILITY).to_csv(index=False) + row), **options)
    assert error.code == "summary_row" and "real_label" not in str(error)


def test_a_total_row_is_refused_beside_a_key_too(files):
    scores, key = files("id,prob\na,0.1\nb,0.4\nc,0.6\nd,0.9\nTotal,2\n", KEY)
    assert refusal(scores, key=key, partial=True).data == {"line": 6}


def test_only_a_rate_that_was_asked_for_is_warned_of():
    table = clips(score=LOG_ODDS)
    assert metrics(table).pooled[0]["warnings"] == []
    (problem,) = metrics(table, false_alarm_rate=0.01).pooled[0]["problems"]
    assert problem["code"] == "few_real_clips"


def test_a_report_never_replaces_anyones_work(tmp_path):
    table, page = clips(score=LOG_ODDS), tmp_path / "index.html"
    page.write_text("<p>mine</p>")
    assert refusal(table, report=page).code == "foreign_output" and page.read_text() == "<p>mine</p>"
    metrics(table, report=page, overwrite=True)
    first = page.read_text()
    metrics(table, report=page, threshold=1)
    assert page.read_text() != first == (tmp_path / "previous/index.html").read_text()


def test_a_saved_score_file_keeps_its_scale_and_holds_no_absolute_path(tmp_path):
    table = clips(real_pct=100 - 100 * PROBABILITY, detector=f"{tmp_path}/models/best.pt")
    table.assign(id=f"{tmp_path}/" + table.id, source=f"{tmp_path}/corpus").to_csv(
        tmp_path / "s.csv", index=False
    )
    clips()[1:].to_csv(tmp_path / "key.csv", index=False)
    run = metrics(tmp_path / "s.csv", key=tmp_path / "key.csv", partial=True, threshold=70, by="source")
    run.save(tmp_path / "run")
    stored = Run.open(tmp_path / "run")
    assert stored.thresholds == run.thresholds and stored.thresholds["best.pt"].text == "70"
    assert metrics(tmp_path / "run").pooled == run.pooled
    for name in ("results.json", "report.html"):
        assert str(tmp_path) not in (tmp_path / "run" / name).read_text()


def test_percent_signs_give_the_scale():
    (row,) = metrics(clips(detection=[f"{each:.4%}" for each in PROBABILITY])).pooled
    assert (row["score_type"], row["accuracy"]) == ("percent", ACCURACY)
