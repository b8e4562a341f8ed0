"""From files to Dumps. A dump does not say whose it is, so the rank comes from the file's name."""

from __future__ import annotations

import gzip
import json
import re
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.files import explained
from collviz.basics.job_files import GZIP
from collviz.basics.progress_bar import progress_bar
from collviz.measurements.dumps.plain_pickle import NotPlain, load_plain
from collviz.measurements.dumps.records import MAX_RANKS, Dump, parse_dump

MAX_BYTES = 64_000_000
MAX_ENTRIES = 4_000_000
_BYTES_FOR_A_BAR = 10_000_000
_SUFFIXES = re.compile(r"(\.(json|pkl|pickle|gz))+$", re.IGNORECASE)
_RANK = re.compile(r"rank[ _=.-]?(\d+)", re.IGNORECASE)
_NAMING = "Name each file after its rank in the whole job, as in rank_0."


def read_dumps(files: Sequence[Path], *, progress: bool) -> dict[int, Dump]:
    paths = _by_rank(files)
    slow = sum(path.stat().st_size for path in paths.values()) > _BYTES_FOR_A_BAR
    with progress_bar(len(paths), shown=progress and slow) as advance:
        return _read(paths, advance)


def _read(paths: dict[int, Path], advance: Callable[[int, str], None]) -> dict[int, Dump]:
    dumps: dict[int, Dump] = {}
    room = MAX_ENTRIES
    for rank, path in sorted(paths.items()):
        advance(len(dumps), f"Reading rank {rank}")
        content = _content(path)
        if not isinstance(content, dict) or not isinstance(content.get("entries"), list):
            raise InputError(
                f"{path} has no list of `entries`, so it is not a flight-recorder dump, or was taken with "
                "includeCollectives=False."
            )
        if (room := room - len(content["entries"])) < 0:
            raise InputError(
                f"The dumps hold more than {MAX_ENTRIES:,} entries, which is the limit. Record with a smaller "
                "TORCH_FR_BUFFER_SIZE."
            )
        dumps[rank] = dump = _parsed(content, rank, path)
        used = {call.group_name for call in dump.calls} & dump.members.keys()
        if strange := [name for name in sorted(used) if rank not in dump.members[name]]:
            raise InputError(
                f"{path} is named as rank {rank}, but used group {strange[0]}, which has no such rank. {_NAMING}"
            )
    if not any(dump.calls or dump.only_unfinished for dump in dumps.values()):
        raise InputError(
            "The dumps are empty: no rank recorded an operation. Set TORCH_FR_BUFFER_SIZE=2000 before the job "
            "starts, and dump the recorder of the backend that it uses."
        )
    return dumps


def _by_rank(files: Sequence[Path]) -> dict[int, Path]:
    """Of a pickle and a JSON file with one name, the pickle is taken, since only it has the lines of code."""
    chosen: dict[Path, Path] = {}
    for path in sorted(files, key=lambda path: ".json" in path.name.lower()):
        chosen.setdefault(path.with_name(_SUFFIXES.sub("", path.name) or path.name), path)
    found: dict[int, Path] = {}
    for (stem, path), rank in zip(chosen.items(), _ranks(list(chosen)), strict=True):
        if rank is None:
            raise InputError(f"Cannot tell which rank {stem.name} is from: a dump does not say. {_NAMING}")
        if rank >= MAX_RANKS:
            raise InputError(f"{path} is named as rank {rank}, and the limit is {MAX_RANKS - 1:,}. {_NAMING}")
        if (other := found.setdefault(rank, path)) != path:
            raise InputError(
                f"{other} and {path} both seem to be from rank {rank}. Give one dump for each rank, all from "
                f"one job. {_NAMING}"
            )
    return found


def _ranks(stems: list[Path]) -> list[int | None]:
    """The number after "rank"; or else the last one in the name, or in the folder's if the names are alike."""
    alike = len({stem.name for stem in stems}) == 1 < len(stems)
    names = [stem.parent.name if alike else stem.name for stem in stems]
    numbers = [_RANK.findall(name) or re.findall(r"\d+", name) for name in names]
    # A number that every name ends in, as in 3_of_8, is not the rank.
    while len(numbers) > 1 and all(len(own) > 1 and own[-1] == numbers[0][-1] for own in numbers):
        numbers = [own[:-1] for own in numbers]
    return [int(own[-1]) if own else None for own in numbers]


def _content(path: Path) -> Any:
    cut_off = "is cut off. Its rank may have been killed while writing it. Leave it out to read the others."
    try:
        with explained("read", path), path.open("rb") as file:
            zipped = file.peek(2).startswith(GZIP)
            raw = (gzip.GzipFile(fileobj=file) if zipped else file).read(MAX_BYTES + 1)
        if len(raw) <= MAX_BYTES:
            return load_plain(raw) if raw.startswith(b"\x80") else json.loads(raw)
        why = f"is larger than {MAX_BYTES // 10**6} MB, the limit for one dump."
    except NotPlain:
        why = "holds more than the plain values of a dump, and might run code if unpickled. Nothing was run."
    except EOFError:
        why = cut_off
    except json.JSONDecodeError as error:
        text = error.doc.rstrip()
        ended = error.pos >= len(text) or not text.endswith("}") or error.msg.startswith("Unterminated")
        why = (
            cut_off
            if ended
            else f"is not sound JSON: line {error.lineno}, column {error.colno}: {error.msg}."
        )
    except (ValueError, RecursionError, zlib.error):
        why = "is damaged. Copy it again, as a binary file, or leave it out to read the others."
    raise InputError(f"{path} {why}")


def _parsed(content: dict[str, Any], rank: int, path: Path) -> Dump:
    try:
        return parse_dump(content, rank)
    except KeyError as error:
        why = f"the field {error} is missing"
    except (TypeError, ValueError) as error:
        why = str(error)
    except (AttributeError, IndexError, RecursionError):
        why = "a field has the wrong form"
    raise InputError(f"{path} is not a flight-recorder dump of PyTorch 2.4 or later: {why}.")
