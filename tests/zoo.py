"""One small network, in the many forms in which people write it."""

from typing import NamedTuple

import torch
from torch import nn


class Plain(nn.Module):
    def __init__(self):
        super().__init__()
        self.boards = nn.Conv2d(6, 8, 3, stride=3)
        self.policy, self.value = nn.Conv2d(8, 9, 1), nn.Linear(72, 1)

    def heads(self, boards):
        logits = nn.functional.pixel_shuffle(self.policy(boards), 3).flatten(1)
        return logits, self.value(boards.flatten(1)).tanh()

    def forward(self, planes):
        return self.heads(self.boards(planes).relu())


class Softmax(Plain):
    def forward(self, planes):
        logits, value = super().forward(planes)
        return logits.softmax(dim=1), value


class SoftmaxInPlay(Plain):
    def forward(self, planes):
        logits, value = super().forward(planes)
        return logits if self.training else logits.softmax(dim=1), value


class Squeezed(Plain):
    def forward(self, planes):
        return [output.squeeze() for output in super().forward(planes)]


class ValueFirst(Plain):
    def forward(self, planes):
        return super().forward(planes)[::-1]


class Outputs(NamedTuple):
    q_values: torch.Tensor
    policy: torch.Tensor


class Named(Plain):
    def forward(self, planes):
        logits, value = super().forward(planes)
        return Outputs(value.expand(-1, 81), logits)


class ChangesItsInput(Plain):
    def forward(self, planes):
        planes += 1
        return super().forward(planes - 1)


class Normalised(Plain):
    def __init__(self):
        super().__init__()
        self.norm, self.drop = nn.BatchNorm1d(72), nn.Dropout(0.1)

    def forward(self, planes):
        boards = self.boards(planes)
        return self.heads(self.drop(self.norm(boards.flatten(1))).view_as(boards))


def data_parallel():
    return nn.DataParallel(Plain())


def compiled():
    return torch.compile(Plain(), backend="aot_eager")  # which needs no C++ compiler


def scripted():
    return torch.jit.script(Plain())


def traced():
    return torch.jit.trace(Plain(), torch.zeros(2, 6, 9, 9))


def captured():
    shapes = ({0: torch.export.Dim("n")},)
    return torch.export.export(Plain(), (torch.zeros(2, 6, 9, 9),), dynamic_shapes=shapes).module()


def lazy():
    network = Plain()
    network.boards, network.value = nn.LazyConv2d(8, 3, stride=3), nn.LazyLinear(1)
    return network


def weight_normed():
    network = Plain()
    nn.utils.weight_norm(network.boards)
    return network


def channels_last():
    return Plain().to(memory_format=torch.channels_last)


# With one seed, each of these is the same function as Plain.
SAME = [
    *(Softmax, SoftmaxInPlay, Squeezed, ValueFirst, Named, ChangesItsInput),
    *(data_parallel, compiled, scripted, traced, captured, weight_normed, channels_last),
]


def seeded(make):
    torch.manual_seed(0)
    return make()


class Assigning(Plain):
    """Changes a buffer, a weight and a plain attribute by assignment, and not in place."""

    def __init__(self):
        super().__init__()
        self.register_buffer("mean", torch.zeros(6, 9, 9))
        self.updates = 0

    def forward(self, planes):
        if self.training:
            self.mean, self.updates = self.mean.lerp(planes.mean(0), 0.5), self.updates + 1
            self.policy.weight.data = self.policy.weight.data.clamp(-9, 9)
        return super().forward(planes - self.mean)
