import pandas as pd
import pytest

from foice_dataset.selection import Selection, find_column, groups_of
from foice_eer_metric import InputError

CLIPS = pd.DataFrame(
    {
        "id": list("abcde"),
        "label": [0, 0, 1, 1, 1],
        "generator": ["real", "real", "A01", "A02", "speecht5"],
        "condition": "clean",
        "split": ["validation", "test", "validation", "test", "test"],
        "vocoder": ["-", "N/A", "hifigan", "-", "melgan"],
        "method": ["original", "original", "tts", "vc", "tts"],
        "codec": ["alaw", "ulaw", "alaw", "ulaw", "alaw"],
        "source_condition": ["studio", "street", "studio", "street", "street"],
        "snr": ["2,5", "10", "2,5", "10", "10"],
    }
)
READ_AS = [{"columns": {"path": "File", "label": "Key", "generator": "Attack ID"}}]


@pytest.mark.parametrize(
    ("where", "ids"),
    [
        ("codec=ALAW", "ace"),
        (["codec=alaw", "split=dev"], "ac"),
        ({"generator": ["A01", "Speech-T5"]}, "abce"),
        ("vocoder=hifigan", "abc"),
        ("attack_id=bonafide,A02", "abd"),
        ("method=vc", "abd"),
        ("method=original,vc", "abd"),
        ("method=original", "ab"),
        ("file=c", "c"),
        ("key=spoof", "cde"),
        ("file=b", "b"),
        ("condition=studio", "ac"),
        ("condition=clean", "abcde"),
        ("snr=2.5", "ac"),
    ],
)
def test_where(where, ids):
    assert "".join(Selection.of({"where": where}).apply(CLIPS, READ_AS).id) == ids


@pytest.mark.parametrize(
    ("where", "code"),
    [
        ("codec", "bad_option"),
        ("room=a", "unknown_column"),
        ("codec=gsm", "unknown_value"),
        (["codec=ulaw", "snr=2.5"], "empty_selection"),
    ],
)
def test_a_wrong_condition_is_refused(where, code):
    with pytest.raises(InputError) as error:
        Selection.of({"where": where}).apply(CLIPS)
    assert error.value.code == code


def test_a_column_answers_to_the_users_name_for_it():
    selection = Selection.of({"by": "attack id,generator,CONDITION", "cross": ["Codec"]})
    assert selection.resolve(CLIPS, READ_AS) == Selection({}, ["generator", "source_condition"], ["codec"])
    assert find_column(CLIPS.assign(condition=list("xxyyy")), "condition") == "condition"
    assert find_column(CLIPS, "attack id") is None


def test_numbers_with_decimal_commas_are_grouped_in_order():
    assert list(groups_of(CLIPS, "snr").cat.categories) == ["2,5", "10", "(none)"]
