"""A user's own network. Frozen pickles name this module and this class, so keep both names."""

import torch


class Proportional(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.tensor(0.9))
        self.resolution = torch.nn.Parameter(torch.tensor(0.2))

    def forward(self, x, tau):
        return x[:, 0] * (self.gain + self.resolution * torch.special.ndtri(tau))
