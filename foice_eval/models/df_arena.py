"""DF Arena (Kulkarni et al., 2026, arXiv:2603.06164): a gated sum of XLS-R's layers, then wide Conformers."""

from typing import ClassVar

from torch import Tensor, nn

from .conformer import ConformerClassifier, ConformerConfig


class DfArenaConfig(ConformerConfig):
    model_type = "foice-df-arena"


class DfArenaForAudioClassification(ConformerClassifier):
    config_class = DfArenaConfig

    author_encoder = "ssl_model."
    author_renames: ClassVar[dict[str, str]] = {
        r"^attn_scores": "frame_scorer",
        r"^fc0": "gate",
        **ConformerClassifier.author_renames,
    }

    def __init__(self, config: DfArenaConfig) -> None:
        super().__init__(config)
        self.frame_scorer, self.gate = nn.Linear(self.width, 1, bias=False), nn.Linear(self.width, 1)
        self.add_conformer(self.width)
        self.post_init()

    def classify(self, waveforms: Tensor) -> Tensor:
        output = self.xlsr(waveforms, output_hidden_states=True)
        # The authors read the last layer after the final norm, which `hidden_states` may not have applied.
        *earlier, _ = output.hidden_states
        return self.classify_frames(sum(map(self._gated, earlier), self._gated(output.last_hidden_state)))

    def _gated(self, frames: Tensor) -> Tensor:
        return frames * self.gate(self.frame_scorer(frames).softmax(dim=1).mT @ frames).sigmoid()
