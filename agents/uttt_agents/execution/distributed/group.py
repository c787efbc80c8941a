"""What the workers of a run exchange. All of them make the same calls, in the same order."""

import io
import math
from collections.abc import Sequence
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
        """`from_first` for one number."""
        if not self._link:
            return number
        self._link.call("broadcast", tensor := _as_tensor(number), _FIRST)
        return _as_number(tensor)

    @torch.no_grad()
    def copy_from_first(self, tensors: Sequence[Tensor]) -> None:
        """Give `tensors` the values that they have in the first worker."""
        if self._link:
            self._link.call("broadcast", data := _bytes_of(tensors), _FIRST)
            self._take(tensors, data)

    @torch.no_grad()
    def average_gradients(
        self, parameters: Sequence[Tensor], buffers: Sequence[Tensor], number: float | None
    ) -> float | None:
        """Replace each gradient by its mean over the workers. If none has one, it stays None.

        The same collective call copies the first worker's `buffers`, and returns its `number`.
        """
        assert self._link
        gradients = [torch.zeros_like(p) if p.grad is None else p.grad for p in parameters]
        flags = torch.tensor([p.grad is not None for p in parameters])
        own = torch.cat([_as_tensor(number).float(), _bytes_of(buffers)])
        rest = torch.cat([flags, torch.zeros_like(own) if self.rank else own]).to(gradients[0])
        joined = torch.cat([*(each.flatten() for each in gradients), rest])
        self._link.sum_in_place(joined)
        *sums, rest = torch.split(joined, [*(each.numel() for each in gradients), len(rest)])
        flags, firsts_number, data = torch.split(rest.cpu(), [len(flags), 1, len(own) - 1])
        for weights, gradient, total, is_used in zip(
            parameters, gradients, sums, flags.tolist(), strict=True
        ):
            mean = torch.div(total.view(gradient.shape), self.size, out=gradient)
            weights.grad = mean if is_used else None
        self._take(buffers, data.byte())
        return _as_number(firsts_number)

    def _take(self, tensors: Sequence[Tensor], data: Tensor) -> None:
        """Fill `tensors` from the first worker's `_bytes_of`."""
        for own, part in zip(tensors, torch.split(data, [t.nbytes for t in tensors]), strict=False):
            values = part.clone().view(own.dtype).view(own.shape).to(own.device)
            # A constant may be an expanded tensor, which cannot be written to.
            if self.rank and not torch.equal(own, values):
                own.copy_(values)

    def _gathered(self, tensor: Tensor) -> list[Tensor]:
        assert self._link
        parts = [torch.empty_like(tensor) for _ in range(self.size)]
        self._link.call("allgather", [parts], [tensor])
        return parts


def _as_tensor(number: float | None) -> Tensor:
    return torch.tensor([math.nan if number is None else number], dtype=torch.float64)


def _as_number(tensor: Tensor) -> float | None:
    return None if tensor.isnan() else tensor.item()


def _saved(value: Any) -> Tensor:
    torch.save(value, written := io.BytesIO())
    return torch.frombuffer(written.getbuffer(), dtype=torch.uint8)


def _loaded(data: Tensor) -> Any:
    return torch.load(io.BytesIO(data.numpy().tobytes()), "cpu", weights_only=True)


def _bytes_of(tensors: Sequence[Tensor]) -> Tensor:
    """On the CPU. A sum with zeros in float32 keeps bytes exact, whatever type they make up."""
    parts = (each.contiguous().view(-1).view(torch.uint8).cpu() for each in tensors)
    return torch.cat([torch.empty(0, dtype=torch.uint8), *parts])
