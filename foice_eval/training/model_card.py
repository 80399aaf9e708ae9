"""The card of a fine-tuned detector."""

from pathlib import Path
from typing import Any

from jinja2 import Template

from ..text import markdown_text, percent


def render(record: dict[str, Any], needs_our_models: bool) -> str:
    template = Template(Path(__file__).with_name("model_card.md.jinja").read_text("utf-8"), trim_blocks=True)
    return template.render(**record, needs_our_models=needs_our_models, text=markdown_text, percent=percent)
