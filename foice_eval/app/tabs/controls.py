"""Controls that several tabs have."""

import gradio as gr

from ..area import PAGE_ONLY
from ..menu import Menu
from ..parts import part


def detector_menu(menu: Menu, several: bool = False) -> gr.Dropdown:
    """The box has room only for a name, so the line about each chosen detector is repeated under it."""

    def describe(chosen: str | list[str] | None) -> str:
        names = [chosen] if isinstance(chosen, str) else chosen or []
        return part("chosen", {name: menu.about(name) for name in names})

    dropdown = gr.Dropdown(
        [(f"{name} · {menu.about(name).description}", name) for name in menu.names],
        value=menu.names[:1] if several else menu.names[0],
        label="Detectors" if several else "Detector",
        info="Choose two to learn which is better." if several else None,
        multiselect=several,
        allow_custom_value=menu.allow_any_hub_model,
        elem_classes="detector-menu",
    )
    line = gr.HTML(describe(dropdown.value), padding=False, elem_classes="chosen")
    dropdown.change(describe, dropdown, line, **PAGE_ONLY)
    return dropdown


def split_where(where: str | None) -> list[str]:
    """A box holds all that a repeated `--where` would, between semicolons."""
    return [each for each in (where or "").split(";") if each.strip()]
