import pytest
from pydantic import BaseModel
from support import ROOT

from foice_dataset.support.documents import MAX_YAML_BYTES, read_json, read_yaml, validate
from foice_eer_metric import InputError


@pytest.mark.parametrize(
    ("read", "name", "code"),
    [
        (read_yaml, "aliases.yaml", "too_large"),
        (read_yaml, "nested.yaml", "too_deep"),
        (read_json, "nested.json", "too_deep"),
    ],
)
def test_a_file_past_a_limit_is_refused(read, name, code):
    with pytest.raises(InputError) as refusal:
        read(ROOT / "tests/cases/deep-files" / name)
    assert refusal.value.code == code


@pytest.mark.parametrize(
    ("text", "code"),
    [
        pytest.param("#" * (MAX_YAML_BYTES + 1), "too_large", id="large"),
        ("a: &a [*a]", "too_large"),
        ("a: 1\na: 2", "bad_yaml"),
        ("a: [", "bad_yaml"),
        ("revision: 2024-13-01", "bad_yaml"),
    ],
)
def test_bad_yaml_is_refused(tmp_path, text, code):
    (tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError) as refusal:
        read_yaml(tmp_path / "a.yaml")
    assert refusal.value.code == code


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_ordinary_aliases_are_read(tmp_path, encoding):
    (tmp_path / "a.yaml").write_text("a: &x {n: 1}\nb: {<<: *x, é: 2}", encoding)
    assert read_yaml(tmp_path / "a.yaml") == {"a": {"n": 1}, "b": {"n": 1, "é": 2}}


@pytest.mark.parametrize(
    ("document", "key"), [({"modle": "a"}, "modle"), ({}, "model"), ({"model": []}, "model")]
)
def test_validation_names_the_wrong_key(document, key):
    class Description(BaseModel, extra="forbid"):
        model: str

    with pytest.raises(InputError) as refusal:
        validate(Description, document, "a.yaml")
    assert refusal.value.data == {"key": key}
