"""Ren et al. (AAAI 2025, arXiv:2412.19279): artifacts shared by all vocoders, disentangled from content."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .base import WaveformClassifier, WaveformConfig
from .rawnet import RAWNET_RENAMES, RawNet2
from .sinc import SincBank


class RenConfig(WaveformConfig):
    model_type = "ren"
    label_order = ("real", "fake")

    input_samples: int | None = 65_536  # the decoder's output, 64 x width
    generator_names: Sequence[str] = (
        "real",
        "diffwave",
        "melgan",
        "parallelwavegan",
        "wavegrad",
        "wavenet",
        "wavernn",
    )
    channels: Sequence[int] = (128, 128, 512, 512, 512, 512)
    width: int = 1024


class Decoder(nn.Module):
    """Rebuilds a waveform from one clip's content in another's style. Used in training only."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.widen = nn.Conv2d(width // 4, width // 2, 1)
        self.body = nn.Sequential(
            nn.Conv2d(width // 2, width, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, padding=1),
            nn.ReLU(),
        )
        self.output = nn.Conv2d(width, width, 1)
        self.upsample = nn.Upsample(scale_factor=2, mode="bilinear", align_corners=True)

    def forward(self, style: Tensor, content: Tensor) -> Tensor:
        content, style = content.unflatten(1, (-1, 4)), style.unflatten(1, (-1, 8))
        (content_mean, content_deviation), (style_mean, style_deviation) = _moments(content), _moments(style)
        restyled = (content - content_mean) / content_deviation * style_deviation + style_mean
        image = F.dropout(self.upsample(restyled.unflatten(2, (2, 2))), 0.3, self.training)
        return self.upsample(self.output(self.body(self.widen(image)))).tanh().flatten(1)


class RenForAudioClassification(WaveformClassifier):
    config_class = RenConfig

    encoder_name = "artifacts"
    learning_rate = 2e-4
    sharpness_radius = 0.07
    author_key = "encoder_f.first_bn.weight"
    author_unused = r"encoder_[fc]\.fc2_gru\."
    author_renames: ClassVar[dict[str, str]] = {
        **RAWNET_RENAMES,
        r"^encoder_f": "artifacts.0",
        r"^encoder_c": "content.0",
        r"\.0\.fc1_gru": ".1",
        r"^block_sha\.conv2d": "shared",
        r"^block_spe\.conv2d": "specific",
        r"^head_sha\.mlp": "classifier",
        r"^head_spe\.mlp": "generator_classifier",
        r"^con_gan\.dconv_up3a": "decoder.widen",
        r"^con_gan\.dconv_up3": "decoder.body",
        r"^con_gan\.conv_last": "decoder.output",
    }

    def __init__(self, config: RenConfig) -> None:
        super().__init__(config)
        width = config.width
        self.artifacts, self.content = _encoder(config), _encoder(config)
        self.shared, self.specific = _perceptron(*[width] * 4), _perceptron(*[width] * 4)
        self.classifier = _perceptron(width, width, 2)
        self.generator_classifier = _perceptron(width, width, len(config.generator_names))
        self.decoder = Decoder(width)
        self.post_init()

    def classify(self, waveforms: Tensor) -> Tensor:
        return self._read(self.classifier, self.shared(self.artifacts(waveforms)))

    def loss_terms(
        self, waveforms: Tensor, labels: Tensor, generator_labels: Tensor | None
    ) -> tuple[Tensor, dict[str, Tensor]]:
        """Pairs each real clip with a fake of the batch. With one class only, the paired terms drop out."""
        artifacts, content = self.artifacts(waveforms), self.content(waveforms)
        shared, specific = self.shared(artifacts), self.specific(artifacts)
        if self.training and torch.rand(()) < 0.7:
            shared = shared[_shuffled_within(labels)]
        logits = self._read(self.classifier, shared)
        agreement = shared @ content.T
        bound = (agreement.logsumexp(dim=0) - math.log(len(shared))).mean() - agreement.diagonal().mean()
        terms = {"detection": F.cross_entropy(logits, labels), "mutual_information": 0.03 * bound}
        if generator_labels is not None:
            guesses = self._read(self.generator_classifier, specific)
            terms["generator"] = 0.1 * F.cross_entropy(guesses, generator_labels)

        real, fake = torch.where(labels == 0)[0], torch.where(labels == 1)[0]
        if pairs := min(len(real), len(fake)):
            own, partner = torch.cat([real[:pairs], fake[:pairs]]), torch.cat([fake[:pairs], real[:pairs]])
            style = torch.cat([specific, shared], dim=1)
            rebuilt = [self.decoder(style[rows], content[own]) for rows in (own, partner)]
            # A mean over both halves is half the sum of the two halves' means, hence the 2.
            terms["reconstruction"] = 0.3 * 2 * sum(F.l1_loss(each, waveforms[own]) for each in rebuilt)
            groups = labels if generator_labels is None else generator_labels
            views = (shared, shared[_shuffled_within(labels)]), (specific, specific[_shuffled_within(groups)])
            triplets = (
                F.triplet_margin_loss(rows[own], alike[own], alike[partner], 3) for rows, alike in views
            )
            terms["contrastive"] = 0.05 * 2 * sum(triplets)
        return logits, terms

    def _read(self, head: nn.Module, features: Tensor) -> Tensor:
        return F.dropout(head(features), 0.2, self.training)  # on the logits, as published


def _encoder(config: RenConfig) -> nn.Sequential:
    # The bank is computed for 16 kHz whatever rate is fed in, as published.
    bank = SincBank(128, taps=129, rate=16_000, mel_points=131)
    rawnet = RawNet2(bank, config.channels, config.width, normalise_blocks=True)
    return nn.Sequential(rawnet, nn.Linear(config.width, config.width))


def _perceptron(*widths: int) -> nn.Sequential:
    layers = [layer for pair in pairwise(widths) for layer in (nn.Linear(*pair), nn.LeakyReLU(0.01))]
    return nn.Sequential(*layers[:-1])


def _moments(groups: Tensor) -> tuple[Tensor, Tensor]:
    return groups.mean(dim=2, keepdim=True), (groups.var(dim=2, keepdim=True) + 1e-5).sqrt()


def _shuffled_within(groups: Tensor) -> Tensor:
    """Row numbers, permuted at random among the rows of each group."""
    order = torch.arange(len(groups), device=groups.device)
    for group in groups.unique():
        rows = torch.where(groups == group)[0]
        order[rows] = rows[torch.randperm(len(rows), device=groups.device)]
    return order
