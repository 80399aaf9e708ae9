import json

import pytest
from support import python

from foice_dataset.support.progress import reported_to
from foice_eval.results.comparing.gate import holm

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
        "--higher-is",
        "real",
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
    assert json.loads(foice("metrics", scores, "--key", key, "--json"))["eer"] == 1


def test_missing_extra_and_duplicate_ids(foice, files):
    scores, key, repeated = files("a 1\nc 3\nd 4\nx 5\ny 6\n", KEY, "a 1\nb 2\na 3\n")
    message = foice("metrics", scores, "--key", key, fails=1)
    assert "1 id(s) missing from 0.txt: b" in message and "2 id(s) extra, not in 1.txt: x, y" in message
    partial = json.loads(foice("metrics", scores, "--key", key, "--partial", "--json"))
    assert [clip["id"] for clip in partial["skipped"]] == ["b", "x", "y"]
    assert "1 duplicate id(s): a" in foice("metrics", repeated, "--key", key, fails=1)
    assert "--key" in foice("metrics", scores, fails=1)


def test_each_detector_must_score_every_clip(foice, files):
    scores, key = files("detector,id,score\nX,a,1\nX,b,2\nX,c,3\nX,d,4\nY,a,1\nY,d,4\n", KEY)
    assert "b (Y, all), c (Y, all)" in foice("metrics", scores, "--key", key, fails=1)


def test_tiny_probabilities_of_real_keep_their_order(foice, files):
    scores, key = files("a 1e-18\nb 1e-19\nc 1e-25\nd 0\n", KEY)
    assert json.loads(foice("metrics", scores, "--key", key, "--higher-is", "real", "--json"))["eer"] == 0


def test_labels_that_contradict_the_key(foice, files):
    scores, key = files("a fake 1\nb real 2\nc fake 3\nd fake 4\n", KEY)
    assert "differ from the key's: a" in foice("metrics", scores, "--key", key, fails=1)


def test_compare_pairs_by_id(foice, files):
    rows = range(200)
    key, weak, strong = files(
        "".join(f"c{row} {'spoof' if row % 2 else 'bonafide'}\n" for row in rows),
        "".join(f"c{row} {row % 7 + 2 * (row % 2) + row / 1000}\n" for row in rows),
        "".join(f"audio/c{row}.wav {row % 7 + 9 * (row % 2) + row / 1000}\n" for row in reversed(rows)),
    )
    result = json.loads(foice("compare", weak, strong, "--key", key, "--json"))
    assert result["eer"]["b"] == 0 and result["interval"][1] < 0 and result["p_value"] < 0.001
    assert "B has the lower EER" in foice("compare", weak, strong, "--key", key)
    assert "no clear difference" in foice("compare", weak, weak, "--key", key)


def test_holm():
    assert holm([0.04, 0.01, 0.03]) == pytest.approx([0.06, 0.03, 0.06])


def test_score_files_never_import_torch(files, tmp_path):
    scores, key = files("a 1\nb 2\nc 3\nd 4\n", KEY)
    script = "import sys; from foice_eval.cli import main; main(sys.argv[1:]); print('torch' in sys.modules)"
    output = python("-c", script, "metrics", scores, "--key", key, "--report", tmp_path / "report.html")
    assert "minDCF" in output and output.split()[-1] == "False"
    assert "DET curves" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("command", "description"), [("metrics", "Measuring"), ("compare", "Comparing")])
def test_progress_counts_the_generators(foice, tmp_path, command, description):
    rows = "a,0.1,real,-\nb,0.6,real,-\nc,0.4,fake,A01\nd,0.9,fake,A02\n"
    (tmp_path / "scores.csv").write_text(f"id,score,label,attack\n{rows}")
    files, heard = [tmp_path / "scores.csv"] * (2 if command == "compare" else 1), []
    with reported_to(lambda *progress: heard.append(progress)):
        foice(command, *files)
    assert heard == [(description, 0, 2), (description, 1, 2)]
