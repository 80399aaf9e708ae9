"""The convolutions of wav2vec2 and its relatives: fewer products on a CPU, and padded batches on a GPU."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .devices import is_thread_safe
from .linear import linear_layer

_FAMILIES = ("Wav2Vec2", "Hubert", "WavLM", "UniSpeech", "UniSpeechSat")
_TILE = 50  # output frames, a second of speech, whose activations stay in the cache


def replace_convolutions(model: nn.Module, dtype: torch.dtype) -> None:
    module: Any
    for name, module in list(model.named_modules()):
        if _is_stock(module, "FeatureEncoder") and is_thread_safe(module):  # which rules out hooks
            model.set_submodule(name, TiledFrontEnd(module.conv_layers, dtype))
        elif _is_stock(module, "PositionalConvEmbedding"):
            module.conv = FourierConv(module.conv)


def _is_stock(module: nn.Module, part: str) -> bool:
    is_known = type(module).__name__ in [family + part for family in _FAMILIES]
    return is_known and type(module).__module__.startswith("transformers.models.")


class TiledFrontEnd(nn.Module):
    """From samples to frames, a tile at a time, with time as the outer axis."""

    def __init__(self, layers: Any, dtype: torch.dtype) -> None:
        super().__init__()
        first, *rest = layers
        self.conv, norm = first.conv, getattr(first, "layer_norm", nn.Identity())
        self.group_norm = norm if isinstance(norm, nn.GroupNorm) else None
        steps = [nn.Identity() if self.group_norm else norm, first.activation]
        self._span = self._hop = 1  # of an output frame, in frames of the first layer
        for number, layer in enumerate(rest, 2):
            # With the second layer in int8, the features of wav2vec2-base would move by a quarter.
            own = torch.float32 if dtype == torch.int8 and number == 2 else dtype
            (taps,), (stride,) = layer.conv.kernel_size, layer.conv.stride
            is_winograd = (taps, stride, own) == (3, 2, torch.float32)
            conv = WinogradConv(layer.conv) if is_winograd else ProductConv(layer.conv, own)
            steps += [conv, getattr(layer, "layer_norm", nn.Identity()), layer.activation]
            self._span, self._hop = self._span + (taps - 1) * self._hop, self._hop * stride
        self.steps = nn.Sequential(*steps)

    def forward(self, waveforms: Tensor) -> Tensor:
        return torch.stack([self._frames(waveform) for waveform in waveforms]).mT

    def _frames(self, waveform: Tensor) -> Tensor:
        patches, kernels, bias = self._first_layer(waveform)
        count = (len(patches) - self._span) // self._hop + 1
        size = -(-count // max(1, round(count / _TILE)))
        length = (size - 1) * self._hop + self._span
        tiles = (patches[start * self._hop :][:length] for start in range(0, count, size))
        return torch.cat([self.steps(_float32_product(tile, kernels, bias)) for tile in tiles])

    def _first_layer(self, waveform: Tensor) -> tuple[Tensor, Tensor, Tensor | None]:
        """The samples under the kernel at each frame, and the weights with any group norm folded in.

        The norm needs each channel's mean and variance over the whole clip. Both follow from the mean and
        covariance of those few samples.
        """
        patches = waveform.float().unfold(0, *self.conv.kernel_size, *self.conv.stride)
        if (norm := self.group_norm) is None:
            return patches.contiguous(), self.conv.weight[:, 0], self.conv.bias
        centred, kernels = patches.double() - patches.double().mean(dim=0), self.conv.weight[:, 0].double()
        variance = (kernels @ (centred.T @ centred / len(centred)) * kernels).sum(dim=1)
        scaled = kernels * (norm.weight / (variance + norm.eps).sqrt())[:, None]
        return centred.float(), scaled.float(), norm.bias


def _float32_product(patches: Tensor, kernels: Tensor, bias: Tensor | None) -> Tensor:
    with torch.autocast("cpu", enabled=False):
        return F.linear(patches, kernels, bias)


class ProductConv(nn.Module):
    """A Conv1d of (time, channels) with no padding, as a product with the frames under its kernel."""

    def __init__(self, conv: Any, dtype: torch.dtype) -> None:
        super().__init__()
        self.linear = linear_layer(conv.weight.mT.flatten(1), conv.bias, dtype)
        self._span, self._hop = (conv.in_channels * each[0] for each in (conv.kernel_size, conv.stride))

    def forward(self, frames: Tensor) -> Tensor:
        return self.linear(frames.flatten().unfold(0, self._span, self._hop))


class WinogradConv(nn.Module):
    """Three taps at stride 2, in five products for two outputs instead of six.

    From frames a to e, the taps u, v and w give ua + vb + wc and uc + vd + we. These are
    u(a - c) + vb + s and vd + w(e - c) + s, which share s = (u + w)c.
    """

    def __init__(self, conv: Any) -> None:
        super().__init__()
        u, v, w = conv.weight.unbind(2)
        self.first = linear_layer(torch.cat([u, v], dim=1), None, torch.float32)
        self.second = linear_layer(torch.cat([v, w], dim=1), None, torch.float32)
        self.shared = linear_layer(u + w, conv.bias, torch.float32)

    def forward(self, frames: Tensor) -> Tensor:
        count, width = (len(frames) - 1) // 2, frames.shape[1]
        pairs = count // 2
        values = frames.flatten()
        middle = frames[2::4].contiguous()[: count - pairs]
        first = values.as_strided((count - pairs, 2 * width), (4 * width, 1)).clone()
        second = values[3 * width :].as_strided((pairs, 2 * width), (4 * width, 1)).clone()
        first[:, :width] -= middle
        second[:, width:] -= middle[:pairs]
        shared = self.shared(middle)
        output = shared.new_empty(count, shared.shape[1])
        torch.add(self.first(first), shared, out=output[0::2])
        if pairs:
            torch.add(self.second(second), shared[:pairs], out=output[1::2])
        return output


class FourierConv(nn.Module):
    """The positional convolution, by overlap-save. Its 128 taps then take a tenth of the arithmetic."""

    def __init__(self, conv: Any) -> None:
        super().__init__()
        (self._taps,), (self._padding,), self._bias = conv.kernel_size, conv.padding, conv.bias
        self._size, group = self._taps * 3 // 2, conv.weight.shape[1]
        # (frequencies, groups, inputs, outputs)
        self._spectra = torch.empty(self._size // 2 + 1, conv.groups, group, group, dtype=torch.complex64)
        for number, kernels in enumerate(conv.weight.split(group)):
            self._spectra[:, number] = torch.fft.rfft(kernels, self._size).conj().permute(2, 1, 0)

    def forward(self, frames: Tensor) -> Tensor:
        hop, count = self._size - self._taps + 1, frames.shape[2] + 2 * self._padding - self._taps + 1
        blocks = F.pad(frames.float(), (self._padding, self._padding + -count % hop)).unfold(
            2, self._size, hop
        )
        spectra = torch.fft.rfft(blocks).unflatten(1, self._spectra.shape[1:3]).permute(4, 1, 0, 3, 2)
        products = (spectra.flatten(2, 3).contiguous() @ self._spectra).view(spectra.shape)
        output = torch.fft.irfft(products.permute(2, 1, 4, 3, 0).flatten(1, 2), self._size)
        return output[..., :hop].flatten(2)[..., :count] + self._bias[:, None]


def can_pad(model: Any) -> bool:
    """Whether clips of unequal length can share a batch, each with the score that it has alone.

    The convolutions look at no padding, and the transformer and the pooling take a mask. Only the group norm
    of the first layer would count the padding in, so `mask_front_end` gives it the mask too.
    """
    # Either would carry values from the padding into a clip's last frames.
    leaks = any(getattr(model.config, name, False) for name in ("add_adapter", "conv_pos_batch_norm"))
    return _is_stock(model, "ForSequenceClassification") and not leaks


class MaskedEncoder(nn.Module):
    """Stands in for the encoder, whose own front end is never shown the mask."""

    def __init__(self, encoder: Any) -> None:
        super().__init__()
        self.first, *rest = encoder.feature_extractor.conv_layers
        self.rest, self.encoder = nn.Sequential(*rest), encoder
        encoder.feature_extractor = nn.Identity()

    def forward(self, samples: Tensor, attention_mask: Tensor, **keywords: Any) -> Any:
        conv, norm = self.first.conv, self.first.layer_norm
        frames = conv(samples[:, None]).float()
        # A frame belongs to the clip if its last sample does.
        is_own = attention_mask[:, None, conv.kernel_size[0] - 1 :: conv.stride[0]]
        weights = (is_own / is_own.sum(dim=2, keepdim=True)).mT
        with torch.autocast(samples.device.type, enabled=False):
            frames -= frames @ weights
            scale = norm.weight[:, None] * (frames.square() @ weights + norm.eps).rsqrt()
        features = self.rest(self.first.activation(torch.addcmul(norm.bias[:, None], frames, scale)))
        return self.encoder(features, attention_mask=attention_mask, **keywords)


def mask_front_end(model: Any) -> None:
    if model.config.feat_extract_norm == "group":
        setattr(model, model.base_model_prefix, MaskedEncoder(model.base_model))
