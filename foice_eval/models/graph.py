"""The layers of AASIST and its descendants. Nodes are (clips, nodes, features)."""

from collections.abc import Callable, Iterable
from functools import reduce
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional as F

Linear = Callable[[int, int], nn.Module]  # `nn.Linear`, or what a family has in its place

CHANNELS = (32, 32, 64, 64, 64, 64)
BRANCH_WIDTH = 32
SUMMARY_WIDTH = 5 * BRANCH_WIDTH
GRAPH_RENAMES = {
    r"\.bn2?\.": ".norm.",
    r"conv_downsample": "skip",
    r"^pos_S": "band_embedding",
    r"^GAT_layer_S": "spectral.0",
    r"^GAT_layer_T": "temporal.0",
    r"^pool_S": "spectral.1",
    r"^pool_T": "temporal.1",
    r"^HtrgGAT_layer_ST(\d)1": r"branch\1.first",
    r"^HtrgGAT_layer_ST(\d)2": r"branch\1.second",
    r"^pool_hS(\d)": r"branch\1.spectral_pool",
    r"^pool_hT(\d)": r"branch\1.temporal_pool",
    r"^master(\d)": r"branch\1.master",
    r"\.proj\.": ".gate.",
    r"proj_type1": "temporal",
    r"proj_type2": "spectral",
    r"att_weight(11)?$": "attention.scorers.0",
    r"att_weight12": "attention.scorers.1",
    r"att_weight22": "attention.scorers.2",
    r"att_weightM": "master.scorers.0",
    r"att_proj": "attention.pair",
    r"proj_with_att": "attention.gathered",
    r"proj_without_att": "attention.own",
    r"attention\.(\w+)M\.": r"master.\1.",
}


class ResidualBlock(nn.Module):
    def __init__(self, channels: int, out_channels: int, normalise_input: bool = False) -> None:
        super().__init__()
        self.input_norm = nn.BatchNorm2d(channels) if normalise_input else None
        self.conv1 = nn.Conv2d(channels, out_channels, (2, 3), padding=(1, 1))
        self.norm = nn.BatchNorm2d(out_channels)
        self.conv2 = nn.Conv2d(out_channels, out_channels, (2, 3), padding=(0, 1))
        self.skip = (
            nn.Conv2d(channels, out_channels, (1, 3), padding=(0, 1)) if channels != out_channels else None
        )

    def forward(self, image: Tensor) -> Tensor:
        main = F.selu(self.input_norm(image)) if self.input_norm else image
        return self.conv2(F.selu(self.norm(self.conv1(main)))) + (self.skip(image) if self.skip else image)


class AttentiveNodes(nn.Module):
    """From a speech encoder's frames to temporal and spectral nodes, each a weighted sum of an image."""

    def __init__(self, normalise_blocks: bool) -> None:
        super().__init__()
        width = CHANNELS[-1]
        self.input_norm, self.output_norm = nn.BatchNorm2d(1), nn.BatchNorm2d(width)
        pairs = enumerate(pairwise([1, *CHANNELS]))
        self.blocks = nn.Sequential(*(ResidualBlock(*pair, normalise_blocks and n > 0) for n, pair in pairs))
        self.scorer = nn.Sequential(
            nn.Conv2d(width, 128, 1), nn.SELU(), nn.BatchNorm2d(128), nn.Conv2d(128, width, 1)
        )

    def forward(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        image = F.selu(self.input_norm(F.max_pool2d(frames.mT[:, None], 3)))
        image = F.selu(self.output_norm(self.blocks(image)))
        scores = self.scorer(image)
        return (image * scores.softmax(2)).sum(2).mT, (image * scores.softmax(3)).sum(3).mT


class Attention(nn.Module):
    """Each query gathers the nodes, weighted by a score of its element-wise product with each."""

    def __init__(
        self, width: int, out_width: int, temperature: float, linear: Linear, relations: int = 1
    ) -> None:
        super().__init__()
        self.temperature = temperature
        self.pair = linear(width, out_width)
        self.scorers = nn.ParameterList(
            nn.init.xavier_normal_(torch.empty(out_width, 1)) for _ in range(relations)
        )
        self.gathered = linear(width, out_width)
        self.own = linear(width, out_width)

    def forward(self, queries: Tensor, nodes: Tensor, relation: Tensor | None = None) -> Tensor:
        """`relation` picks the scorer for each pair of a query and a node."""
        scores = self.pair(queries[:, :, None] * nodes[:, None]).tanh() @ torch.cat(list(self.scorers), dim=1)
        if relation is not None:
            scores = scores.take_along_dim(relation[None, :, :, None], dim=-1)
        weights = (scores[..., 0] / self.temperature).softmax(dim=-1)
        return self.gathered(weights @ nodes) + self.own(queries)


class GraphLayer(nn.Module):
    def __init__(self, width: int, linear: Linear) -> None:
        super().__init__()
        self.attention = Attention(width, width, 2, linear)
        self.norm = nn.BatchNorm1d(width)

    def forward(self, nodes: Tensor) -> Tensor:
        nodes = F.dropout(nodes, 0.2, self.training)
        return F.selu(self.norm(self.attention(nodes, nodes).mT).mT)


class HeterogeneousLayer(nn.Module):
    """Attention over temporal and spectral nodes together, with a master node that reads them all."""

    def __init__(self, width: int, out_width: int, linear: Linear, activated: bool) -> None:
        super().__init__()
        self.activation = nn.SELU() if activated else nn.Identity()
        self.temporal = linear(width, width)
        self.spectral = linear(width, width)
        self.attention = Attention(width, out_width, 100, linear, relations=3)
        self.master = Attention(width, out_width, 100, linear)
        self.norm = nn.BatchNorm1d(out_width)

    def forward(self, temporal: Tensor, spectral: Tensor, master: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        count = temporal.shape[1]
        nodes = torch.cat([self.temporal(temporal), self.spectral(spectral)], dim=1)
        nodes = F.dropout(nodes, 0.2, self.training)
        is_spectral = (torch.arange(nodes.shape[1], device=nodes.device) >= count).long()
        relation = is_spectral[:, None] + is_spectral  # 0 among temporal, 1 across, 2 among spectral
        updated = self.activation(self.norm(self.attention(nodes, nodes, relation).mT).mT)
        return updated[:, :count], updated[:, count:], self.master(master, nodes)


class GraphPool(nn.Module):
    """Keeps the nodes with the largest gates, in falling order: later steps pair nodes by position."""

    def __init__(self, width: int, ratio: float, linear: Linear) -> None:
        super().__init__()
        self.ratio = ratio
        self.gate = linear(width, 1)

    def forward(self, nodes: Tensor) -> Tensor:
        gates = self.gate(F.dropout(nodes, 0.3, self.training)).sigmoid()
        kept = gates.topk(max(1, int(nodes.shape[1] * self.ratio)), dim=1).indices
        return (nodes * gates).take_along_dim(kept, dim=1)


class Branch(nn.Module):
    def __init__(self, width: int, ratio: float, linear: Linear = nn.Linear, activated: bool = True) -> None:
        super().__init__()
        self.master = nn.Parameter(torch.randn(1, 1, width))
        self.first = HeterogeneousLayer(width, BRANCH_WIDTH, linear, activated)
        self.temporal_pool = GraphPool(BRANCH_WIDTH, ratio, linear)
        self.spectral_pool = GraphPool(BRANCH_WIDTH, ratio, linear)
        self.second = HeterogeneousLayer(BRANCH_WIDTH, BRANCH_WIDTH, linear, activated)

    def forward(self, temporal: Tensor, spectral: Tensor) -> list[Tensor]:
        temporal, spectral, master = self.first(temporal, spectral, self.master.expand(len(temporal), -1, -1))
        pooled = (self.temporal_pool(temporal), self.spectral_pool(spectral), master)
        steps = zip(pooled, self.second(*pooled), strict=True)
        return [F.dropout(nodes + update, 0.2, self.training) for nodes, update in steps]


def pooled_graph(width: int, ratio: float, linear: Linear = nn.Linear) -> nn.Sequential:
    return nn.Sequential(GraphLayer(width, linear), GraphPool(width, ratio, linear))


def summarise(branches: Iterable[nn.Module], temporal: Tensor, spectral: Tensor, training: bool) -> Tensor:
    """What the output layer reads: five statistics of the element-wise maximum over the branches."""
    outputs = zip(*(branch(temporal, spectral) for branch in branches), strict=True)
    temporal, spectral, master = (reduce(torch.maximum, nodes) for nodes in outputs)
    summary = [temporal.abs().amax(1), temporal.mean(1), spectral.abs().amax(1), spectral.mean(1)]
    return F.dropout(torch.cat([*summary, master[:, 0]], dim=1), 0.5, training)
