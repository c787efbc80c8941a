"""What the workers of a run exchange. All of them make the same calls, in the same order."""

import io
import math
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

from uttt_agents.execution.distributed import Place
from uttt_agents.execution.distributed.link import Link

Value = TypeVar("Value")
_FIRST = 0


class Group:
    """The workers of a run, as one of them sees them. `Group()` is a worker that is alone."""

    def __init__(self, link: Link | None = None) -> None:
        self._link, self.place = link, link.place if link else Place()
        self.rank, self.size = self.place.rank, self.place.size

    def wait_until_loaded(self) -> None:
        if self._link:
            self._link.barrier()

    def from_each(self, value: Value) -> list[Value]:
        """Every worker's `value`, which holds only tensors and plain data, so no code travels."""
        if not self._link:
            return [value]
        data = _saved(value)
        lengths = [int(each) for each in self._gathered(torch.tensor([len(data)]))]
        padded = torch.nn.functional.pad(data, (0, max(lengths) - len(data)))
        parts = zip(self._gathered(padded), lengths, strict=True)
        return [_loaded(part[:length]) for part, length in parts]

    def from_first(self, value: Any = None) -> Any:
        """The first worker's `value`, which is limited in the same way."""
        if not self._link:
            return value
        data = torch.empty(0, dtype=torch.uint8) if self.rank else _saved(value)
        length = int(self.number_from_first(len(data)) or 0)
        self._link.call("broadcast", data.resize_(length), _FIRST)
        return _loaded(data) if self.rank else value

    def number_from_first(self, number: float | None = None) -> float | None:
        """`from_first` for one number, fast enough for every update."""
        if not self._link:
            return number
        tensor = torch.tensor([math.nan if number is None else number], dtype=torch.float64)
        self._link.call("broadcast", tensor, _FIRST)
        return None if tensor.isnan() else tensor.item()

    @torch.no_grad()
    def copy_from_first(self, tensors: Iterable[Tensor]) -> None:
        """Give `tensors` the values that they have in the first worker."""
        if not (self._link and (tensors := list(tensors))):
            return
        joined = torch.cat([each.flatten().cpu().double() for each in tensors])
        self._link.call("broadcast", joined, _FIRST)
        for own, values in zip(tensors, _split_like(joined, tensors), strict=True):
            # A constant may be an expanded tensor, which cannot be written to.
            if self.rank and not torch.equal(own, values.to(own)):
                own.copy_(values)

    @torch.no_grad()
    def average_gradients(self, parameters: Sequence[Tensor]) -> None:
        """Replace each gradient by its mean over the workers. If none has one, it stays None."""
        if not self._link:
            return
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        is_used = gradients[0].new_tensor([p.grad is not None for p in parameters])
        joined = torch.cat([*(each.flatten() for each in gradients), is_used])
        self._link.sum_in_place(joined)
        *means, is_used = _split_like(joined.div_(self.size), [*gradients, is_used])
        for weights, gradient, mean, used in zip(
            parameters, gradients, means, is_used.tolist(), strict=True
        ):
            weights.grad = gradient.copy_(mean) if used else None

    def _gathered(self, tensor: Tensor) -> list[Tensor]:
        assert self._link
        parts = [torch.empty_like(tensor) for _ in range(self.size)]
        self._link.call("allgather", [parts], [tensor])
        return parts


def _saved(value: Any) -> Tensor:
    torch.save(value, written := io.BytesIO())
    return torch.frombuffer(written.getbuffer(), dtype=torch.uint8)


def _loaded(data: Tensor) -> Any:
    return torch.load(io.BytesIO(data.numpy().tobytes()), "cpu", weights_only=True)


def _split_like(joined: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    parts = joined.split([each.numel() for each in tensors])  # type: ignore[no-untyped-call]
    return [part.view(each.shape) for part, each in zip(parts, tensors, strict=True)]
