"""A network of your own. Try: uttt train --algorithm klent --policy my_network.py:Net --out run"""

import torch
from torch import nn


class Net(nn.Module):
    """From planes (n, 6, 9, 9) to a logit and a value for each of the 81 moves."""

    def __init__(self, channels=32, planes=6):
        super().__init__()
        # A stride of 3 sees one small board at a time, so all nine share these weights.
        self.board = nn.Conv2d(planes, channels, 3, stride=3)
        self.whole = nn.Sequential(
            nn.Linear(9 * channels, 64), nn.ReLU(), nn.Linear(64, 9 * channels)
        )
        self.mix = nn.Linear(channels, channels)
        self.cells = nn.Linear(channels, 2 * 9)  # what a board makes of a move in each of its cells
        self.arrival = nn.Linear(channels, 2)  # and of the opponent being sent to it

    def forward(self, planes):
        boards = self.board(planes).relu().flatten(2).transpose(1, 2)  # (n, 9 boards, channels)
        boards = (self.mix(boards) + self.whole(boards.flatten(1)).view_as(boards)).relu()
        scores = self.cells(boards).view(-1, 9, 9, 2) + self.arrival(boards)[:, None]
        # From (board, cell) to the action, which is 9 * row + column.
        scores = scores.view(-1, 3, 3, 3, 3, 2).transpose(2, 3).reshape(-1, 81, 2)
        return scores[..., 0], torch.tanh(scores[..., 1])
