"""A probe: a linear head on the pooled hidden layers of frozen speech encoders."""

from collections.abc import Sequence
from typing import Any, TypedDict

import torch
from torch import Tensor, nn
from transformers import AutoConfig, AutoModel, PreTrainedConfig, PreTrainedModel, Wav2Vec2FeatureExtractor
from transformers.audio_utils import mel_filter_bank
from transformers.modeling_outputs import SequenceClassifierOutput
from transformers.models.whisper.modeling_whisper import WhisperEncoder

from foice_dataset.audio import speech_span

STATISTICS = 3  # of each unit over time: its mean, its deviation, and its mean change from frame to frame
_LEVEL = 0.05  # of ordinary speech, as a standard deviation
_WINDOWS_AT_ONCE = 8
_WHISPER_FFT, _WHISPER_HOP = 400, 160


class EncoderRecord(TypedDict):
    name: str
    revision: str | None
    config: dict[str, Any]  # with only the layers that are read
    unit_variance: bool  # whether it was trained on audio at that level


class ProbeConfig(PreTrainedConfig):
    model_type = "foice-probe"

    sampling_rate: int = 16_000
    window_samples: int = 16_000
    encoders: Sequence[Any] = ()  # an `EncoderRecord` for each

    def __post_init__(self, **kwargs: Any) -> None:
        self.id2label = self.id2label or {0: "real", 1: "fake"}
        self.label2id = self.label2id or {"real": 0, "fake": 1}
        super().__post_init__(**kwargs)

    def feature_extractor(self) -> Wav2Vec2FeatureExtractor:
        """A stock extractor that passes samples through. Each encoder prepares its own input."""
        return Wav2Vec2FeatureExtractor(sampling_rate=self.sampling_rate, do_normalize=False)


class LogMel(nn.Module):
    """Whisper's input, made inside the model so that all encoders can share one waveform."""

    filters: Tensor

    def __init__(self, bands: int, rate: int) -> None:
        super().__init__()
        filters = mel_filter_bank(_WHISPER_FFT // 2 + 1, bands, 0, rate / 2, rate, "slaney", "slaney")
        self.register_buffer("filters", torch.tensor(filters.T, dtype=torch.float32).contiguous())

    def forward(self, windows: Tensor) -> Tensor:
        taper = torch.hann_window(_WHISPER_FFT, device=windows.device)
        spectra = torch.stft(windows, _WHISPER_FFT, _WHISPER_HOP, window=taper, return_complex=True)
        with torch.autocast(windows.device.type, enabled=False):
            bels = (self.filters @ spectra[..., :-1].abs().square()).clamp(min=1e-10).log10()
        return bels.maximum(bels.amax(dim=(1, 2), keepdim=True) - 8) / 4 + 1


class PooledEncoder(nn.Module):
    def __init__(self, record: EncoderRecord, probe: ProbeConfig) -> None:
        super().__init__()
        config = AutoConfig.for_model(**record["config"])
        self.level = 1.0 if record["unit_variance"] else _LEVEL
        self.shape = (config.num_hidden_layers + 1, STATISTICS * config.hidden_size)
        # A last norm is left out, so that a layer gives the same however many come after it.
        self.network: Any
        if config.model_type == "whisper":
            config.max_source_positions = probe.window_samples // (2 * _WHISPER_HOP)
            self.front: nn.Module = LogMel(config.num_mel_bins, probe.sampling_rate)
            self.network = WhisperEncoder._from_config(config)
            self.network.layer_norm = nn.Identity()
        else:
            self.front, self.network = nn.Identity(), AutoModel.from_config(config)
            if getattr(config, "do_stable_layer_norm", False):
                self.network.encoder.layer_norm = nn.Identity()

    def forward(self, windows: Tensor) -> Tensor:
        """The statistics of the first layer's input and of each layer's output, as a mean over windows."""
        total = windows.new_zeros(self.shape)
        for part in windows.split(_WINDOWS_AT_ONCE):
            states = self.network(self.front(part * self.level), output_hidden_states=True).hidden_states
            frames = torch.stack(states, dim=1).float()
            statistics = (frames.mean(dim=2), frames.std(dim=2), frames.diff(dim=2).abs().mean(dim=2))
            total = total + torch.cat(statistics, dim=-1).sum(dim=0)
        return total / len(windows)


class ProbeForAudioClassification(PreTrainedModel):
    """The encoders take windows of one length, so the head cannot learn how long a clip is."""

    config_class = ProbeConfig
    main_input_name = "input_values"
    input_modalities = "audio"

    def __init__(self, config: ProbeConfig) -> None:
        super().__init__(config)
        encoders = [PooledEncoder(record, config) for record in config.encoders]
        self.encoders: Any = nn.ModuleList(encoders)
        self.classifier = nn.Linear(sum(each.shape[0] * each.shape[1] for each in encoders), 2)
        self.post_init()

    def windows(self, clip: Tensor) -> Tensor:
        """The fewest that cover it, evenly spread, at unit variance. A shorter clip is repeated to one.

        Silence at its ends is left out: in many corpora, that alone tells real clips from fakes.
        """
        length = self.config.window_samples
        clip = clip[slice(*speech_span(clip.detach().float().cpu().numpy()))]
        clip = (clip - clip.mean()) / (clip.std(correction=0) + 1e-7)
        starts = torch.linspace(0, max(len(clip) - length, 0), -(-len(clip) // length), dtype=torch.float64)
        return clip[((starts.long()[:, None] + torch.arange(length)) % len(clip)).to(clip.device)]

    def forward(
        self, input_values: Tensor, attention_mask: Tensor | None = None, labels: Tensor | None = None
    ) -> SequenceClassifierOutput:
        """Masked padding is left out."""
        masks = torch.ones_like(input_values) if attention_mask is None else attention_mask
        features = []
        for clip, mask in zip(input_values, masks, strict=True):
            windows = self.windows(clip[mask.bool()])
            features.append(torch.cat([encoder(windows).flatten() for encoder in self.encoders]))
        logits = self.classifier(torch.stack(features))
        loss: Any = None if labels is None else nn.functional.cross_entropy(logits, labels)
        return SequenceClassifierOutput(loss=loss, logits=logits)

    @torch.no_grad()
    def set_head(self, weights: Tensor, bias: float) -> None:
        """From the features straight to the log-odds of fake."""
        self.classifier.weight.copy_(torch.stack([torch.zeros_like(weights), weights]))
        self.classifier.bias.copy_(torch.tensor([0, bias]))

    def _init_weights(self, module: nn.Module) -> None:
        """Every weight is loaded or fitted."""
