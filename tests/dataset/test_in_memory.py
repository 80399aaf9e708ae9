import datasets
import numpy as np
import pytest
from support import speech, stored, waveforms

import foice_dataset
from foice_dataset.audio import decode
from foice_dataset.in_memory import as_built_dataset
from foice_eer_metric import InputError

PATHS, SAMPLES = speech(count=2), [each.tolist() for each in waveforms(count=2)]


def rows_of(**columns):
    return datasets.Dataset.from_dict({"label": ["bonafide", "spoof"], **columns})


@pytest.mark.parametrize(
    "columns",
    [
        {"audio": [{"bytes": path.read_bytes(), "path": None} for path in PATHS]},
        {"file": list(map(str, PATHS))},
        {"audio": [{"array": each, "sampling_rate": 16_000} for each in SAMPLES]},
        {"audio": SAMPLES, "sampling_rate": [16_000] * 2},
    ],
    ids=["bytes", "paths", "arrays", "bare arrays"],
)
def test_any_form_of_audio_is_kept_as_it_is(columns):
    dataset = as_built_dataset(rows_of(**columns, codec=["a", "b"]))
    clips = list(dataset.clips(dataset.select("test", "clean")))
    assert [(clip.label, clip.extra["codec"]) for clip in clips] == [(0, "a"), (1, "b")]
    assert all(np.array_equal(decode(clip.audio), each) for clip, each in zip(clips, SAMPLES, strict=True))


def test_filtered_rows_of_a_built_dataset_keep_their_ids_conditions_and_audio(small_data):
    parts = [foice_dataset.load(name, small_data, "test") for name in ("clean", "noisy")]
    rows = datasets.concatenate_datasets(parts).filter(
        lambda name: name != "world", input_columns="generator"
    )
    dataset = as_built_dataset(rows)
    assert set(stored(dataset.folder)) == {c for c in stored(small_data, "test") if c.generator != "world"}
    folder = dataset.folder
    del dataset
    assert not folder.exists()


def test_a_dataset_dict_gives_the_split_and_validation():
    rows = rows_of(file=list(map(str, PATHS)))
    parts = datasets.DatasetDict(train=rows, dev=rows, eval=rows)
    assert as_built_dataset(parts).splits == ["validation", "test"]
    assert as_built_dataset(datasets.DatasetDict(train=rows)).splits == ["test"]


@pytest.mark.parametrize(
    ("rows", "code"),
    [
        (rows_of(input_values=SAMPLES), "no_audio"),
        (rows_of(audio=SAMPLES), "no_sampling_rate"),
        (rows_of(audio=SAMPLES).select([]), "no_audio"),
        (datasets.DatasetDict(train=rows_of(), dev=rows_of()), "missing_split"),
        ([1, 2], "bad_source"),
    ],
)
def test_what_cannot_be_scored_is_refused(rows, code):
    with pytest.raises(InputError) as error:
        as_built_dataset(rows)
    assert error.value.code == code
