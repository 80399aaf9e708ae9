import runpy

import pytest
from support import ROOT

from foice_eval.cli.commands import SUMMARIES
from foice_eval.cli.parsing import Command


@pytest.fixture(scope="module")
def pages():
    return runpy.run_path(str(ROOT / "scripts/make_reference.py"))["pages"]()


@pytest.mark.parametrize("name", ["api.md", "commands.md"])
def test_the_reference_is_current(pages, name):
    assert (ROOT / "docs" / name).read_text("utf-8") == pages[name], "run: python scripts/make_reference.py"


def test_each_command_lists_every_flag_that_it_takes(pages):
    for name in SUMMARIES:
        section = pages["commands.md"].partition(f"## foice {name}\n")[2].partition("\n## ")[0]
        actions = Command.named(name).parser()._actions
        flags = [action.option_strings[0] for action in actions if action.option_strings]
        assert [flag for flag in flags if f"`{flag}" not in section] == ["-h"]
