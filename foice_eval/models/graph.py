"""AASIST's graph layers. Nodes are (clips, nodes, features)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class Attention(nn.Module):
    """Each query gathers the nodes, weighted by a score of its element-wise product with each."""

    def __init__(self, width: int, out_width: int, temperature: float, relations: int = 1) -> None:
        super().__init__()
        self.temperature = temperature
        self.pair = nn.Linear(width, out_width)
        self.scorers = nn.ParameterList(
            nn.init.xavier_normal_(torch.empty(out_width, 1)) for _ in range(relations)
        )
        self.gathered = nn.Linear(width, out_width)
        self.own = nn.Linear(width, out_width)

    def forward(self, queries: Tensor, nodes: Tensor, relation: Tensor | None = None) -> Tensor:
        """`relation` picks the scorer for each pair of a query and a node."""
        scores = self.pair(queries[:, :, None] * nodes[:, None]).tanh() @ torch.cat(list(self.scorers), dim=1)
        if relation is not None:
            scores = scores.take_along_dim(relation[None, :, :, None], dim=-1)
        weights = (scores[..., 0] / self.temperature).softmax(dim=-1)
        return self.gathered(weights @ nodes) + self.own(queries)


class GraphLayer(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.attention = Attention(width, width, temperature=2)
        self.norm = nn.BatchNorm1d(width)

    def forward(self, nodes: Tensor) -> Tensor:
        nodes = F.dropout(nodes, 0.2, self.training)
        return F.selu(self.norm(self.attention(nodes, nodes).mT).mT)


class HeterogeneousLayer(nn.Module):
    """Attention over temporal and spectral nodes together, with a master node that reads them all."""

    def __init__(self, width: int, out_width: int) -> None:
        super().__init__()
        self.temporal = nn.Linear(width, width)
        self.spectral = nn.Linear(width, width)
        self.attention = Attention(width, out_width, temperature=100, relations=3)
        self.master = Attention(width, out_width, temperature=100)
        self.norm = nn.BatchNorm1d(out_width)

    def forward(self, temporal: Tensor, spectral: Tensor, master: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        count = temporal.shape[1]
        nodes = torch.cat([self.temporal(temporal), self.spectral(spectral)], dim=1)
        nodes = F.dropout(nodes, 0.2, self.training)
        is_spectral = (torch.arange(nodes.shape[1], device=nodes.device) >= count).long()
        relation = is_spectral[:, None] + is_spectral  # 0 among temporal, 1 across, 2 among spectral
        updated = F.selu(self.norm(self.attention(nodes, nodes, relation).mT).mT)
        return updated[:, :count], updated[:, count:], self.master(master, nodes)


class GraphPool(nn.Module):
    """Keeps the nodes with the largest gates, in falling order: later steps pair nodes by position."""

    def __init__(self, width: int, ratio: float) -> None:
        super().__init__()
        self.ratio = ratio
        self.gate = nn.Linear(width, 1)

    def forward(self, nodes: Tensor) -> Tensor:
        gates = self.gate(F.dropout(nodes, 0.3, self.training)).sigmoid()
        kept = gates.topk(max(1, int(nodes.shape[1] * self.ratio)), dim=1).indices
        return (nodes * gates).take_along_dim(kept, dim=1)


class Branch(nn.Module):
    def __init__(self, width: int, out_width: int, ratio: float) -> None:
        super().__init__()
        self.master = nn.Parameter(torch.randn(1, 1, width))
        self.first = HeterogeneousLayer(width, out_width)
        self.temporal_pool = GraphPool(out_width, ratio)
        self.spectral_pool = GraphPool(out_width, ratio)
        self.second = HeterogeneousLayer(out_width, out_width)

    def forward(self, temporal: Tensor, spectral: Tensor) -> list[Tensor]:
        temporal, spectral, master = self.first(temporal, spectral, self.master.expand(len(temporal), -1, -1))
        pooled = (self.temporal_pool(temporal), self.spectral_pool(spectral), master)
        steps = zip(pooled, self.second(*pooled), strict=True)
        return [F.dropout(nodes + update, 0.2, self.training) for nodes, update in steps]
