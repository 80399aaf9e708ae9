import re

import pytest
import yaml
from foice_eval.cli.arguments import parser
from support import ROOT

PAGES = [ROOT / "README.md", ROOT / "foice_eer_metric/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page, "python")], ids=lambda page: str(page.relative_to(ROOT))
)
def test_python_examples_run(page, tmp_path, monkeypatch):
    (tmp_path / "foice_eer").symlink_to(ROOT / "foice_eer")  # as in a clone
    monkeypatch.chdir(tmp_path)
    source = "\n".join(blocks(page, "python"))
    assert "assert" in source
    exec(compile(source, str(page), "exec"), {"__name__": "example"})


def test_commands_in_the_docs_parse():
    lines = [
        line.partition("#")[0].split()
        for page in PAGES
        for block in blocks(page, "sh")
        for line in block.splitlines()
    ]
    commands = [words[1:] for words in lines if words[:1] == ["foice"]]
    assert len(commands) > 10 and all(parser().parse_args(words).command == words[0] for words in commands)


def test_links_lead_somewhere():
    links = [
        (page, link)
        for page in PAGES
        for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8"))
    ]
    assert links and [link for page, link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", PAGES[:2], ids=["app", "metric"])
def test_the_spaces_front_matter(page):
    settings = yaml.safe_load(page.read_text("utf-8").split("---")[1])
    assert settings["sdk"] == "gradio" and (page.parent / settings["app_file"]).is_file()
    assert f"gradio=={settings['sdk_version']}" in (ROOT / "requirements.txt").read_text().split()
