"""Networks of the kinds that users bring, besides examples/textbook_resnet.py."""

from torch import Tensor, nn

from examples.my_network import Net
from examples.textbook_resnet import ResNet
from uttt_agents.layers import Tactics


class Small(nn.Module):
    """One token for each board, with shared weights."""

    def __init__(self, planes: int = 6, width: int = 32) -> None:
        super().__init__()
        self.board = nn.Conv2d(planes, width, 3, stride=3)
        self.whole = nn.Linear(9 * width, 9 * width)
        self.cells = nn.Conv2d(width, 2 * 9, 1)

    def forward(self, planes: Tensor) -> tuple[Tensor, Tensor]:
        boards = self.board(planes).relu()
        boards = (boards + self.whole(boards.flatten(1)).view_as(boards)).relu()
        logits, values = nn.functional.pixel_shuffle(self.cells(boards), 3).flatten(2).unbind(1)
        return logits, values.tanh()


def tactical_small() -> nn.Module:
    return nn.Sequential(Tactics(), Small(Tactics.planes))


def tactical_example() -> nn.Module:
    return nn.Sequential(Tactics(), Net(planes=Tactics.planes))


def wide_resnet() -> nn.Module:
    """Large enough to keep a GPU busy."""
    return ResNet(channels=128, blocks=6)
