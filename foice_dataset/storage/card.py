"""The dataset card, whose front matter is what stock `load_dataset` reads."""

from pathlib import Path
from typing import Any

import yaml
from jinja2 import Template

from .folders import patterns
from .reader import BuiltDataset

CARD = "README.md"
END_OF_OURS = "<!-- `foice build` rewrites everything above this line and keeps everything below it. -->\n"


def is_ours(path: Path) -> bool:
    return END_OF_OURS.strip().encode() in path.read_bytes()


def render(dataset: BuiltDataset) -> str:
    configs: list[dict[str, Any]] = [
        {
            "config_name": name,
            "data_files": [{"split": split, "path": patterns(paths)} for split, paths in files.items()],
        }
        for name, files in dataset.configs().items()
    ]
    configs[0]["default"] = True
    front_matter = {"task_categories": ["audio-classification"], "tags": ["deepfake-detection"]}
    template = Template(Path(__file__).with_name("card.md.jinja").read_text("utf-8"), trim_blocks=True)
    ours = template.render(
        front_matter=yaml.safe_dump(
            {**front_matter, "configs": configs}, sort_keys=False, default_flow_style=None, width=1000
        ),
        dataset=dataset,
        example=configs[0]["config_name"],
    )
    path = dataset.folder / CARD
    theirs = path.read_text("utf-8", "surrogateescape").partition(END_OF_OURS)[2] if path.exists() else ""
    return f"{ours}\n\n{END_OF_OURS}{theirs}"
