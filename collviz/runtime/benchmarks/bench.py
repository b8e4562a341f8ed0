"""`bench`: a sweep over sizes, in the manner of nccl-tests."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from collviz.algorithms.lookup import AlgorithmLike, get_algorithm
from collviz.basics.errors import CollvizError, InputError
from collviz.basics.progress_bar import progress_bar
from collviz.basics.report import Aside, Picture, Report, Reported, Table
from collviz.basics.units import Quantity, dtype_name, element_count, format_size, itemsize
from collviz.basics.wording import count, join
from collviz.runtime import launcher, limits
from collviz.runtime.benchmarks import measuring
from collviz.runtime.rank.engine import Order
from collviz.runtime.transports.plan import working_room
from collviz.runtime.world.run import unmeasured
from collviz.runtime.world.world import World
from collviz.schedule.timeline import Basis

# Not an algorithm of ours, but torch.distributed.all_reduce on the same ranks and buffers.
TORCH = "allreduce/torch"
DEFAULT_SIZES = tuple(4**power for power in range(2, 13))


class Row(NamedTuple):
    """Bandwidths are in bytes per second. `wrong` counts elements, over all ranks."""

    algorithm: str
    collective: str
    ranks: int
    nodes: int
    bytes: int
    seconds: float
    algbw: float
    busbw: float
    wrong: int


@dataclass(frozen=True, repr=False)
class Benchmark(Reported):
    """What `bench` returns: one of `rows` for each algorithm and size."""

    rows: tuple[Row, ...]
    kind: Basis
    setting: str
    dtype: str
    # What limits the verification or the times.
    notes: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Row]:
        return iter(self.rows)

    @property
    def correct(self) -> bool:
        return not any(row.wrong for row in self.rows)

    @property
    def warning(self) -> str:
        wrong = list(dict.fromkeys(row.algorithm for row in self.rows if row.wrong))
        return f"Wrong results from {join(wrong)}." if wrong else ""

    @property
    def title(self) -> str:
        where = f"{count(self.rows[0].ranks, 'rank')} on {count(self.rows[0].nodes, 'node')}"
        return f"{where}, {self.dtype}, {self.kind}: {self.setting}"

    def table(self) -> Table:
        """The heading and the cells, in the units of nccl-tests."""
        header = ["algorithm", "size (B)", "time (us)", "algbw (GB/s)", "busbw (GB/s)", "wrong"]
        cells = [
            [
                r.algorithm,
                str(r.bytes),
                f"{r.seconds * 1e6:.2f}",
                f"{r.algbw / 1e9:.3f}",
                f"{r.busbw / 1e9:.3f}",
                str(r.wrong),
            ]
            for r in self.rows
        ]
        return Table(header, cells)

    def report(self) -> Report:
        alt = "Time and bus bandwidth against size, for each algorithm. The table below has the numbers."
        several_sizes = len({row.bytes for row in self.rows}) > 1
        return Report(
            f"{count(self.rows[0].ranks, 'rank')}, {self.dtype}, {self.kind}",
            [
                Aside(f"{'Every result was verified. ' * self.correct}{self.setting}."),
                *self.notes,
                Picture("bench.figure", self, alt, [self.table()]) if several_sizes else self.table(),
            ],
            [self.warning],
            tone="plain" if self.correct else "bad",
        )

    def __str__(self) -> str:
        """A log, which `fit` reads."""
        comments = [*[f"✗ {self.warning}"] * (not self.correct), *self.notes, self.title]
        return "\n".join([*(f"# {comment}" for comment in comments), str(self.table())])


def bench(
    algorithms: AlgorithmLike | Iterable[AlgorithmLike],
    *,
    ranks: int | None = None,
    sizes: Quantity | Iterable[Quantity] = DEFAULT_SIZES,
    dtype: Any = "float32",
    backend: str | None = None,
    world: World | None = None,
    progress: bool = True,
) -> Benchmark:
    """Time each algorithm at each size, and verify its results.

    Give `ranks`, or a `world` to use; under torchrun, give neither. The time is that of one `rank.run` in a
    steady loop, on data already in the ranks' buffers. "allreduce/torch" names torch.distributed's own.
    """
    names = (
        list(algorithms)
        if isinstance(algorithms, Iterable) and not isinstance(algorithms, str)
        else [algorithms]
    )
    dtype = dtype_name(dtype)
    sweep = _Sweep(names, _lengths(sizes, dtype), dtype)
    with ExitStack() as stack:
        if world is None and launcher.launched():
            rank = stack.enter_context(launcher.join(backend=backend, ranks=ranks))
            cases = sweep.cases(rank.size, None)
            rows = sweep.rows(
                cases,
                lambda *job: measuring.measure(rank, *job),
                launcher.nodes(),
                progress and not rank.rank,
            )
            return Benchmark(rows, "measured", launcher.setting(rank), dtype, _notes(cases))
        if world is None:
            if ranks is None:
                raise InputError("Say how many ranks to start, as in ranks=4 or --ranks 4.")
            world = stack.enter_context(World(ranks, backend=backend or "shm", distributed=TORCH in names))
        elif (
            not isinstance(world, World)
            or ranks not in (None, world.ranks)
            or backend not in (None, world.backend)
        ):
            raise InputError("Give either a World as `world`, or `ranks` and `backend`.")
        return _on_world(world, sweep, progress)


def _lengths(sizes: Quantity | Iterable[Quantity], dtype: str) -> list[int]:
    listed = sizes.split(",") if isinstance(sizes, str) else sizes if isinstance(sizes, Iterable) else [sizes]
    return list(dict.fromkeys(element_count(size, dtype) for size in listed))


class _Sweep:
    def __init__(self, names: list[Any], lengths: list[int], dtype: str) -> None:
        if not names or not lengths:
            raise InputError("A benchmark needs at least one algorithm and one size.")
        self.dtype, self.width, self._lengths = dtype, itemsize(dtype), lengths
        # torch's result is verified against what any allreduce must give.
        self._algorithms = [
            (get_algorithm("allreduce/ring" if name == TORCH else name), name == TORCH) for name in names
        ]
        self.uses_torch = TORCH in names

    def cases(self, ranks: int, emulation: Any) -> list[tuple[Order, bool]]:
        """Everything is recorded first, so that a mistake shows before minutes of measuring."""
        cases = []
        for algorithm, use_torch in self._algorithms:
            multiple = ranks if algorithm.collective.name == "alltoall" else 1
            sized = algorithm.collective.needs_size(algorithm.settings)
            for length in dict.fromkeys(n + -n % multiple for n in (self._lengths if sized else [1])):
                cases.append((Order.record(algorithm, ranks, length, self.width, emulation), use_torch))
        return cases

    def rows(
        self,
        cases: list[tuple[Order, bool]],
        measure: Callable[..., tuple[float, int]],
        nodes: int,
        shown: bool,
    ) -> tuple[Row, ...]:
        longest, rows = max(order.schedule.length for order, _ in cases), []
        with progress_bar(len(cases), shown=shown) as advance:
            for done, (order, use_torch) in enumerate(cases):
                schedule = order.schedule
                name, size = TORCH if use_torch else schedule.name, schedule.length * self.width
                advance(done, f"{name}, {format_size(size)}")
                seconds, wrong = measure(order, self.dtype, longest, use_torch)
                algbw = size / seconds
                busbw = algbw * schedule.collective.bus_factor(schedule.ranks)
                rows.append(
                    Row(
                        name,
                        schedule.collective.name,
                        schedule.ranks,
                        nodes,
                        size,
                        seconds,
                        algbw,
                        busbw,
                        wrong,
                    )
                )
        return tuple(rows)


def _on_world(world: World, sweep: _Sweep, progress: bool) -> Benchmark:
    emulation = world._emulation
    if sweep.uses_torch and (emulation or not world._host.setup.with_torch):
        raise InputError(f"{TORCH} needs a World with distributed=True, and no emulated network.")
    cases = sweep.cases(world.ranks, emulation)
    if world.backend != "cuda":
        largest = max(
            2 * world.ranks * order.schedule.length + working_room(order.schedule) for order, _ in cases
        )
        limits.require_memory(largest * sweep.width, f"The largest size on {count(world.ranks, 'rank')}")
    nodes = emulation.cluster.nodes_for(world.ranks) if emulation else 1
    try:
        rows = sweep.rows(cases, lambda *job: world._do(measuring.measure, *job)[0], nodes, progress)
    finally:
        if world._host.running:
            with suppress(CollvizError):
                world._do(measuring.release)
    if emulation:
        return Benchmark(
            rows,
            "emulated",
            emulation.cluster.describe(world.ranks),
            sweep.dtype,
            _notes(cases, measured=False),
        )
    return Benchmark(rows, "measured", world.setting, sweep.dtype, _notes(cases))


def _notes(cases: list[tuple[Order, bool]], *, measured: bool = True) -> tuple[str, ...]:
    schedules = [order.schedule for order, _ in cases]
    notes = [f"{schedule.name} is right only up to rounding." for schedule in schedules if schedule.lossy]
    if measured:
        notes += [note for schedule in schedules for note in unmeasured(schedule)]
    return tuple(dict.fromkeys(notes))
