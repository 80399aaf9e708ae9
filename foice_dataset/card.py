"""The dataset card, whose front matter is what stock `load_dataset` reads."""

from pathlib import Path

import yaml
from jinja2 import Template

from .built import BuiltDataset, count_clips
from .clips import REAL

CARD = "README.md"
END_OF_OURS = "<!-- `foice build` rewrites everything above this line and keeps everything below it. -->\n"


def is_ours(path: Path) -> bool:
    return END_OF_OURS.strip().encode() in path.read_bytes()


def render(dataset: BuiltDataset) -> str:
    configs = [
        {"config_name": name, "data_files": [{"split": split, "path": paths} for split, paths in files.items()]}
        for name, files in dataset.configs().items()
    ]
    configs[0]["default"] = True  # type: ignore[assignment]
    front_matter = {"task_categories": ["audio-classification"], "tags": ["deepfake-detection"]}
    counts = {
        generator: [
            count_clips([s for s in dataset.select(split, dataset.plainest_condition) if s["generator"] == generator])
            for split in dataset.splits
        ]
        for generator in (REAL, *dataset.generators())
    }
    template = Template(Path(__file__).with_name("card.md.jinja").read_text("utf-8"), trim_blocks=True)
    ours = template.render(
        front_matter=yaml.safe_dump({**front_matter, "configs": configs}, sort_keys=False),
        dataset=dataset,
        counts=counts,
        example=configs[0]["config_name"],
    )
    path = dataset.folder / CARD
    theirs = path.read_text("utf-8").partition(END_OF_OURS)[2] if path.exists() else ""
    return f"{ours}\n\n{END_OF_OURS}{theirs}"
