"""NumPy arrays and torch tensors alike, without importing torch for those who do not use it."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from collviz.basics.errors import InputError
from collviz.basics.units import dtype_name


def is_tensor(array: Any) -> bool:
    torch = sys.modules.get("torch")
    return torch is not None and isinstance(array, torch.Tensor)


def on_gpu(array: Any) -> bool:
    return is_tensor(array) and array.is_cuda


def length_of(array: Any) -> int:
    return math.prod(array.shape)


def dtype_of(array: Any) -> str:
    name = array.dtype.name if isinstance(array, np.ndarray) else str(array.dtype).removeprefix("torch.")
    try:
        return dtype_name(name)
    except InputError:
        raise InputError(
            f"Ranks work on float16, float32, float64, bfloat16 and integers, not on {name}."
        ) from None


def typed(raw: Any, dtype: str, *, tensor: bool) -> Any:
    """The bytes in `raw` as a flat array of numbers, or as a tensor if asked or if they are one."""
    if isinstance(raw, np.ndarray) and not tensor:
        return raw.view(dtype)
    import torch

    source = torch.from_numpy(raw) if isinstance(raw, np.ndarray) else raw
    if not len(source):
        return torch.empty(0, dtype=getattr(torch, dtype), device=source.device)
    return source.view(getattr(torch, dtype))


def raw_view(array: Any, *, tensor: bool) -> Any | None:
    """The bytes of `array` itself, if they are contiguous and on the side that `tensor` asks for."""
    if isinstance(array, np.ndarray):
        usable = not tensor and array.flags.c_contiguous and array.dtype.isnative
        return np.asarray(array).reshape(-1).view(np.uint8) if usable else None
    if not array.is_contiguous() or not (tensor or array.is_cpu):
        return None
    flat = array.detach().as_strided((array.numel(),), (1,)).view(sys.modules["torch"].uint8)
    return flat if tensor else flat.numpy()


def store(raw: Any, array: Any, dtype: str) -> None:
    """Write the elements of `array`, in row order, to the bytes `raw`."""
    if isinstance(raw, np.ndarray) and isinstance(array, np.ndarray):
        np.copyto(raw.view(dtype).reshape(array.shape), array)
        return
    torch = sys.modules["torch"]
    source = array.detach() if is_tensor(array) else torch.from_numpy(np.array(array, dtype, order="C"))
    typed(raw, dtype, tensor=True).view(source.shape).copy_(source)


def load(array: Any, raw: Any, dtype: str) -> None:
    """The reverse of `store`."""
    source = typed(raw, dtype, tensor=is_tensor(array)).reshape(array.shape)
    if is_tensor(array):
        array.detach().copy_(source)
    else:
        np.copyto(array, source.cpu().numpy() if is_tensor(source) else source)


def empty_like(array: Any, shape: tuple[int, ...]) -> Any:
    return array.detach().new_empty(shape) if is_tensor(array) else np.empty(shape, array.dtype)


def to_numpy(array: Any) -> np.ndarray:
    """NumPy has no bfloat16, so that becomes float32, which holds it exactly."""
    if not is_tensor(array):
        return np.asarray(array)
    array = array.detach().cpu()
    return np.asarray((array.float() if dtype_of(array) == "bfloat16" else array).numpy())
