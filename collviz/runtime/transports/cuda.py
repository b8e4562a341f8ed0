"""Memory on a GPU. The transports are the host's own: they only see torch tensors in place of NumPy arrays."""

from __future__ import annotations

import pickle
from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
import torch.multiprocessing  # teaches ForkingPickler to share a tensor, not copy it

from collviz.basics.errors import InputError
from collviz.runtime.transports.memory import HostMemory, Place


def require_gpus() -> int:
    """How many GPUs there are. Counting does not start CUDA in this process."""
    if not (gpus := torch.cuda.device_count()):
        why = "it finds none" if torch.version.cuda else f"this build of it, {torch.__version__}, has no CUDA"
        raise InputError(
            f"The cuda backend needs torch and an NVIDIA GPU, but {why}. The shm backend runs anywhere."
        )
    return gpus


def share(tensor: torch.Tensor) -> bytes:
    """What one other process can unpickle, once, to get the same memory. On a GPU this is CUDA IPC."""
    return bytes(ForkingPickler.dumps(tensor))


def settle(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()


class DeviceMemory:
    """The place of a tensor is that of a small segment on the host, which holds a handle for each reader.

    Nothing is freed before the rank ends, because a peer may have it open.
    """

    def __init__(self, host: HostMemory, device: torch.device, rank: int, readers: int) -> None:
        """`readers` is the number of ranks if they read each other's memory, and else 0."""
        self._host, self._device, self._rank, self._readers = host, device, rank, readers
        self._own: list[tuple[Place, Any]] = []
        self._tensors: dict[Place, torch.Tensor] = {}

    def allocate(self, size: int) -> torch.Tensor:
        # Tensors made in inference mode could not be changed outside it.
        with torch.inference_mode(False):
            tensor = torch.empty(max(size, 8), dtype=torch.uint8, device=self._device)
        handles = pickle.dumps({peer: share(tensor) for peer in range(self._readers) if peer != self._rank})
        segment = self._host.allocate(len(handles))
        segment.data[:] = handles
        place = self._host.locate(segment)
        assert place is not None
        self._own.append((place, segment))
        self._tensors[place] = tensor
        return tensor[:size]

    def locate(self, raw: torch.Tensor) -> Place | None:
        for place, _ in self._own:
            tensor = self._tensors[place]
            start = raw.data_ptr() - tensor.data_ptr()
            if raw.device == tensor.device and 0 <= start < len(tensor):
                return place._replace(start=start)
        return None

    def view(self, place: Place) -> torch.Tensor:
        segment = place._replace(start=0)
        if segment not in self._tensors:
            handles = pickle.loads(self._host.view(segment).data)
            self._tensors[segment] = pickle.loads(handles[self._rank])
        return self._tensors[segment][place.start :]

    def settle(self) -> None:
        settle(self._device)
