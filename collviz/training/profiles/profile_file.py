"""A Profile as versioned JSON."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import fields
from itertools import pairwise
from typing import Any

from collviz.basics.errors import InputError
from collviz.basics.files import PathLike, read_text, replacing
from collviz.training.profiles.profile import MAX_PARAMETERS, Parameter, Profile

FORMAT, VERSION = "collviz-profile", 1
MAX_BYTES = 50_000_000

Rule = tuple[str, Callable[[Any], bool]]


def _or_null(rule: Rule) -> Rule:
    return f"{rule[0]} or null", lambda value: value is None or rule[1](value)


_TEXT: Rule = "text", lambda value: isinstance(value, str)
_TEXTS: Rule = "a list of texts", lambda value: isinstance(value, list) and all(map(_TEXT[1], value))
_WHOLE: Rule = "a whole number from 0 to 10^13", lambda value: type(value) is int and 0 <= value <= 1e13
_TIME: Rule = "from 0 to 10^6 seconds", lambda value: type(value) in (int, float) and 0 <= value <= 1e6

_PROFILE: dict[str, Rule] = {
    "name": _TEXT,
    "kind": ('"measured" or "modelled"', lambda value: value in ("measured", "modelled")),
    "hardware": _TEXT,
    "varies": ("true or false", lambda value: isinstance(value, bool)),
    **dict.fromkeys(["forward", "backward", "copy_overhead", "copy_per_byte"], _TIME),
    **dict.fromkeys(["frozen_bytes", "buffer_bytes"], _WHOLE),
    **dict.fromkeys(["leftovers", "notes"], _TEXTS),
    "memory": (
        "a whole number or null",
        lambda value: value is None or (type(value) is int and 0 < value < 2**62),
    ),
    "parameters": (
        f"a list of 1 to {MAX_PARAMETERS:,} objects",
        lambda value: isinstance(value, list) and 0 < len(value) <= MAX_PARAMETERS,
    ),
}
_PARAMETER: dict[str, Rule] = {
    **dict.fromkeys(["name", "dtype", "device"], _TEXT),
    **dict.fromkeys(["position", "elements", "bytes"], _WHOLE),
    "ready": _or_null(_TIME),
    "sparse_bytes": _or_null(_WHOLE),
}


def as_json(profile: Profile) -> dict[str, Any]:
    facts = {
        field.name: getattr(profile, field.name) for field in fields(profile) if field.name != "parameters"
    }
    parameters = [parameter._asdict() for parameter in profile.parameters]
    return {"format": FORMAT, "version": VERSION, **facts, "parameters": parameters}


def write_profile(profile: Profile, path: PathLike) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(as_json(profile), indent=1, allow_nan=False) + "\n", encoding="utf-8")


def read_profile(path: PathLike) -> Profile | None:
    """None if the file is nothing like a profile."""
    text = read_text(path, max_bytes=MAX_BYTES)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    if '"collviz-' not in text and '"backward"' not in text:
        return None
    try:
        document = json.loads(text, object_pairs_hook=_without_repeats)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Was it cut short, or edited?") from None
    if not isinstance(document, dict):
        raise InputError(f"{path} is not a profile: it holds no JSON object.")
    if document.get("format") != FORMAT:
        raise InputError(
            f"{path} is not a profile: its format is {document.get('format')!r}, not {FORMAT!r}."
        )
    version = document.get("version")
    if type(version) is int and version > VERSION:
        raise InputError(
            f"{path} is a profile of version {version}, and this collviz reads version {VERSION}. Upgrade collviz."
        )
    try:
        _checked(document, {"version": (str(VERSION), lambda value: value == VERSION)}, "")
        facts = _checked(document, _PROFILE, "")
        facts["parameters"] = [
            Parameter(**_checked(entry, _PARAMETER, f" of parameter {number}"))
            for number, entry in enumerate(facts["parameters"], 1)
        ]
        for key in ("parameters", "leftovers", "notes"):
            facts[key] = tuple(facts[key])
        return _consistent(Profile(**facts))
    except InputError as error:
        raise InputError(f"{path} is damaged: {error}. Make it again with `collviz profile`.") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if entries.setdefault(key, value) is not value and entries[key] != value:
            raise ValueError(f"{key!r} is given twice")
    return entries


def _checked(entry: Any, rules: dict[str, Rule], where: str) -> dict[str, Any]:
    for key, (wanted, holds) in rules.items():
        if not isinstance(entry, dict) or key not in entry:
            raise InputError(f'"{key}"{where} is missing')
        if not holds(entry[key]):
            raise InputError(f'"{key}"{where} must be {wanted}, not {entry[key]!r:.60}')
    return {key: entry[key] for key in rules}


def _consistent(profile: Profile) -> Profile:
    parameters = profile.parameters
    if sorted(parameter.position for parameter in parameters) != list(range(len(parameters))):
        raise InputError("the positions of the parameters must be 0, 1, 2 and so on, each once")
    times = [profile.backward if parameter.ready is None else parameter.ready for parameter in parameters]
    if any(early > late for early, late in pairwise([*times, profile.backward])):
        raise InputError('the "ready" times must never fall, and must end within "backward"')
    if not any(parameter.bytes and parameter.ready is not None for parameter in parameters):
        raise InputError("no parameter gets a gradient")
    if not profile.backward:
        raise InputError('"backward" must be more than zero')
    return profile
