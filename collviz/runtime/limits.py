"""What this machine allows, container limits included."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from collviz.basics.errors import InputError
from collviz.basics.units import format_size

MAX_RANKS = 64
IN_BROWSER = sys.platform == "emscripten"
# A browser does not say what is free. Python there has 4 GiB of addresses, and a run copies its data twice.
_BROWSER_BYTES = 1 << 30
_ROOT = Path("/")
# Asking the system takes longer than a small run does.
_ALWAYS_AFFORDABLE = 8 << 20
_THREADS_PER_RANK = 6
_DESCRIPTORS_PER_RANK = 4


def cores() -> int:
    """How many ranks can run at the same moment."""
    if sys.platform == "emscripten":
        from js import navigator

        return int(navigator.hardwareConcurrency)
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for group in _control_groups("cpu"):
        words = _words(group / "cpu.max") or [
            *_words(group / "cpu.cfs_quota_us"),
            *_words(group / "cpu.cfs_period_us"),
        ]
        if len(words) == 2 and words[0].isdigit():
            count = min(count, math.ceil(int(words[0]) / int(words[1])))
    return count


def free_memory() -> tuple[int, str]:
    """The bytes that this process can still use, and a phrase for what sets that limit."""
    if IN_BROWSER:
        return _BROWSER_BYTES, "in a browser's tab"
    limits = [free_for_processes()]
    if (limit := address_limit()) is not None:
        # Shared vectors count in full, since a process may map those of every rank.
        used = _field(Path("/proc/self/status"), "VmSize:") * 1024
        limits.append((max(limit - used, 0), f"under the limit of {format_size(limit)} (ulimit -v)"))
    return min(limits)


def address_limit() -> int | None:
    """The most bytes that each process may map, if there is such a limit."""
    if sys.platform == "win32":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


def free_for_processes() -> tuple[int, str]:
    """Like `free_memory`, for new processes, each of which has an address space of its own."""
    if available := _field(Path("/proc/meminfo"), "MemAvailable:"):
        limits = [(available * 1024, "on this machine")]
    else:
        import psutil

        limits = [(psutil.virtual_memory().available, "on this machine")]
    for group in _control_groups("memory"):
        for most, used, cached in [
            ("memory.max", "memory.current", "inactive_file"),
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ]:
            if (limit := _number(group / most)) is not None:
                held = (_number(group / used) or 0) - _field(group / "memory.stat", cached)
                limits.append((max(limit - held, 0), f"under this container's limit of {format_size(limit)}"))
    return min(limits)


def require_memory(size: int, purpose: str, *, free: tuple[int, str] | None = None) -> None:
    if size > _ALWAYS_AFFORDABLE:
        room, where = free or free_memory()
        if size > room:
            raise InputError(
                f"{purpose} would take {format_size(size)} of memory, but only {format_size(room)} is free "
                f"{where}. Use fewer ranks or less data."
            )


def require_processes(ranks: int) -> None:
    """Refuse more ranks than the limits on threads and open files leave room for."""
    for group in _control_groups("pids"):
        if (limit := _number(group / "pids.max")) is not None:
            room = (limit - (_number(group / "pids.current") or 0) - 3) // _THREADS_PER_RANK
            _require_room(ranks, room, f"this container's limit of {limit:,} processes and threads")
    if sys.platform != "win32":
        import resource

        limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        if limit != resource.RLIM_INFINITY:
            room = (limit - len(os.listdir("/dev/fd")) - 8) // _DESCRIPTORS_PER_RANK
            _require_room(ranks, room, f"the limit of {limit:,} open files (ulimit -n)")


def allow_more_files() -> None:
    """Every mapping of a peer's buffer holds a descriptor, and macOS starts with only 256."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        with suppress(ValueError, OSError):
            wanted = 10_000 if hard == resource.RLIM_INFINITY else hard
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))


def _require_room(ranks: int, room: int, limit: str) -> None:
    if ranks > room:
        raise InputError(f"{ranks} ranks are too many: {limit} leaves room for {max(room, 0)}.")


def _control_groups(controller: str) -> Iterator[Path]:
    """This process's Linux control group for `controller` and all above it, in either version's layout."""
    for entry in _text(_ROOT / "proc/self/cgroup").splitlines():
        _, controllers, path = entry.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (_ROOT / "sys/fs/cgroup" / controllers / group for group in (own, *own.parents))


def _text(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _number(path: Path) -> int | None:
    text = _text(path).strip()
    return int(text) if text.isdigit() else None


def _field(path: Path, name: str) -> int:
    words = _words(path)
    return int(words[words.index(name) + 1]) if name in words else 0
