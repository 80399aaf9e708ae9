import re
import shlex

import pytest
import yaml
from support import ROOT

from foice_eval.cli.parsing import Command

PAGES = [
    ROOT / "README.md",
    ROOT / "foice_eer_metric/README.md",
    ROOT / "CHANGELOG.md",
    *sorted((ROOT / "docs").glob("*.md")),
]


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
    texts = [block.replace("\\\n", "") for page in PAGES for block in blocks(page, "sh")]
    lines = [line for text in texts for line in text.splitlines() if line.startswith("foice ")]
    assert len(lines) > 10
    for _, name, *words in (shlex.split(line.partition(" >")[0], comments=True) for line in lines):
        assert isinstance(Command.named(name).parse(words), dict)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    links = [
        (page.name, page.parent / file if file else page, anchor)
        for page in PAGES
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8"))
    ]
    broken = [each for each in links if not each[1].exists() or (each[2] and each[2] not in anchors(each[1]))]
    assert links and broken == []


def test_the_front_matter_of_both_spaces():
    app, metric = (yaml.safe_load(page.read_text("utf-8").split("---")[1]) for page in PAGES[:2])
    assert (app["sdk"], metric["sdk"]) == ("gradio", "static")
    assert (ROOT / app["app_file"]).is_file() and (ROOT / "foice_eer_metric/index.html").is_file()
    assert f"gradio=={app['sdk_version']}" in (ROOT / "requirements.txt").read_text().split()
