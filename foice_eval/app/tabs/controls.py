"""Controls that several tabs have."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import gradio as gr
from gradio.components import Component

from ..catalogue import SAMPLE_DETECTOR, Catalogue
from .area import PAGE_ONLY


def detector_menu(catalogue: Catalogue, several: bool = False) -> gr.Dropdown:
    toy = f"{SAMPLE_DETECTOR} (a toy, trained on first use)"
    return gr.Dropdown(
        [(toy if name == SAMPLE_DETECTOR else name, name) for name in catalogue.names],
        value=catalogue.names[:1] if several else catalogue.names[0],
        label="Detectors" if several else "Detector",
        info="Choose two to learn which is better." if several else None,
        multiselect=several,
        allow_custom_value=catalogue.allow_any_hub_model,
    )


def add_examples(examples: Mapping[str, Any], fields: Sequence[Component]) -> None:
    """Unlike those of `gr.Examples`, the files of these stay where no sweep takes them."""
    with gr.Row(elem_classes="examples"):
        for label, values in examples.items():
            button = gr.Button(label, size="sm", scale=0, min_width=0)
            button.click(_giving(values), None, fields, **PAGE_ONLY)


def _giving(values: Any) -> Callable[[], Any]:
    return lambda: values
