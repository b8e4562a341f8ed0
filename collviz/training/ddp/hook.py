"""A DDP communication hook that runs any collviz allreduce."""

# DDP compares the hook's annotations with the real classes, so they must not be postponed into strings.

from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from functools import cache, partial
from typing import Any

import torch
import torch.distributed as dist

from collviz.algorithms.lookup import AlgorithmLike, get_algorithm
from collviz.basics.errors import InputError
from collviz.runtime.rank.rank import Rank


class Reducer:
    """Runs allreduces in order on a thread of its own, so that backward goes on meanwhile."""

    def __init__(self, algorithm: AlgorithmLike, rank: Rank, compress: bool, allow_wrong: bool) -> None:
        self.algorithm, self.rank, self.compress = require_allreduce(algorithm), rank, compress
        self._allow_wrong = allow_wrong
        # On backward's own stream, each allreduce would queue behind the kernels that it should overlap.
        self._stream_on = cache(partial(torch.cuda.Stream, priority=-1))
        self._worker = ThreadPoolExecutor(1, thread_name_prefix="collviz-ddp")
        self._failure: Exception | None = None

    def average(self, tensor: torch.Tensor) -> torch.futures.Future[torch.Tensor]:
        future: Any = torch.futures.Future(devices=[tensor.device] if tensor.is_cuda else None)
        filled = torch.cuda.current_stream(tensor.device).record_event() if tensor.is_cuda else None
        self._worker.submit(self._finish, future, tensor, filled)
        # Only a chained future carries an exception into DDP's C++, which would take it for the result.
        return future.then(lambda done: done.value())

    def _finish(self, future: Any, tensor: torch.Tensor, filled: Any) -> None:
        # The future notes the stream on which it is completed, and makes whoever waits for it wait for that.
        with torch.cuda.stream(self._stream_on(tensor.device)) if filled else nullcontext():
            try:
                if filled:
                    filled.wait()
                # After one failure the ranks are out of step, and each later bucket would wait for its timeout.
                if self._failure:
                    raise self._failure
                self._reduce(tensor)
            except Exception as error:
                self._failure = error
                future.set_exception(error)
            else:
                future.set_result(tensor)

    def _reduce(self, tensor: torch.Tensor) -> None:
        if tensor.is_sparse:
            raise InputError(
                "A collviz allreduce takes dense gradients. Make the embedding with sparse=False."
            )
        sent = (tensor.half() if self.compress else tensor).div_(self.rank.size)
        self.rank.run(self.algorithm, sent, allow_wrong=self._allow_wrong)
        if sent is not tensor:
            tensor.copy_(sent)


def collviz_hook(state: Reducer, bucket: dist.GradBucket) -> torch.futures.Future[torch.Tensor]:
    return state.average(bucket.buffer())


def ddp_hook(
    algorithm: AlgorithmLike, rank: Rank, *, compress: bool = False, allow_wrong: bool = False
) -> tuple[Reducer, Any]:
    """The state and the hook with which DDP averages gradients by `algorithm`, overlapped with backward.

    Write `ddp.register_comm_hook(*cv.ddp_hook(my_ring, rank))`, where `rank` comes from `World.call` on a World
    with `distributed=True`, or from `collviz.runtime.launcher.join()` under torchrun. `compress` sends float16.
    An algorithm that is wrong at a bucket's length stops the step with the checker's reason, unless `allow_wrong`.
    """
    if not isinstance(rank, Rank):
        raise InputError(
            f"ddp_hook needs the `rank` object that World.call passes to your function, not {type(rank).__name__}."
        )
    return Reducer(algorithm, rank, compress, allow_wrong), collviz_hook


def require_allreduce(algorithm: AlgorithmLike) -> Any:
    chosen = get_algorithm(algorithm)
    if chosen.collective.name != "allreduce":
        raise InputError(f"DDP needs an allreduce, and {chosen} performs {chosen.collective.name}.")
    return chosen
