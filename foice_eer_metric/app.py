"""The page that the Hub shows when this folder is published as a Space."""

from pathlib import Path
from typing import Any

import evaluate
import gradio as gr

if __name__ == "__main__":
    metric = evaluate.load(str(Path(__file__).with_name("foice_eer_metric.py")))

    def compute(scores: str, labels: str) -> dict[str, Any]:
        try:
            return metric.compute(predictions=scores.split(), references=labels.split())
        except ValueError as error:
            return {"error": str(error)}

    gr.Interface(
        compute,
        [gr.Textbox("0.1 0.4 0.3 0.9", label="Scores"), gr.Textbox("real real fake fake", label="Labels")],
        gr.JSON(label="Result"),
        title="FOICE EER",
        description=metric.description,
        analytics_enabled=False,
        flagging_mode="never",
    ).launch()
