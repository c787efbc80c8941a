"""The residual network of the AlphaZero tutorials, and three ways to train it in a minute.

uttt train --algorithm klent --policy textbook_resnet.py:tactical --threads 2 --out a
uttt train --algorithm imitation --policy textbook_resnet.py:ResNet --threads 2 --out b
uttt train --algorithm alphazero --policy textbook_resnet.py:ResNet --init b --threads 2 --out c
uttt eval search:32:c --opponent mcts:100
uttt rate 'b/snapshots/*'
"""

from torch import nn

from uttt_agents.layers import Tactics


def convolution(inputs, outputs, size):
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, padding=size // 2, bias=False), nn.BatchNorm2d(outputs)
    )


class Block(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.first = convolution(channels, channels, 3)
        self.second = convolution(channels, channels, 3)

    def forward(self, x):
        return (x + self.second(self.first(x).relu())).relu()


class ResNet(nn.Module):
    """From planes (n, planes, 9, 9) to logits (n, 81) and a value (n, 1)."""

    def __init__(self, planes=6, channels=32, blocks=2):
        super().__init__()
        self.stem = convolution(planes, channels, 3)
        self.tower = nn.Sequential(*(Block(channels) for _ in range(blocks)))
        self.policy = nn.Sequential(
            convolution(channels, 2, 1), nn.ReLU(), nn.Flatten(), nn.Linear(2 * 81, 81)
        )
        self.value = nn.Sequential(
            *(convolution(channels, 1, 1), nn.ReLU(), nn.Flatten()),
            *(nn.Linear(81, 64), nn.ReLU(), nn.Linear(64, 1), nn.Tanh()),
        )

    def forward(self, planes):
        features = self.tower(self.stem(planes).relu())
        return self.policy(features), self.value(features)


def tactical():
    """The same network, told what the rules imply."""
    return nn.Sequential(Tactics(), ResNet(Tactics.planes))
