"""The code that the stored checkpoint and the calibrated detector beside it need."""

from torch import nn


class Net(nn.Module):
    output = "log_odds"

    def __init__(self):
        super().__init__()
        self.head = nn.Linear(1, 1)

    def forward(self, waveforms):
        return self.head(waveforms.std(dim=1, keepdim=True).log())
