"""Reads a saved Profile. This loads pydantic."""

from __future__ import annotations

import json
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from collviz.basics.errors import InputError
from collviz.basics.files import PathLike
from collviz.basics.saved import Saved, validated
from collviz.training.profiles.profile import FORMAT, MAX_PARAMETERS, VERSION, Parameter, Profile

Whole = Annotated[int, Field(ge=0, le=10**13)]
Seconds = Annotated[float, Field(ge=0, le=1e6)]


class SavedParameter(Saved):
    model_config = ConfigDict(strict=True)

    name: str
    position: Whole
    elements: Whole
    bytes: Whole
    dtype: str
    device: str
    ready: Seconds | None
    sparse_bytes: Whole | None


class SavedProfile(Saved):
    model_config = ConfigDict(strict=True)

    version: Literal[1, 2]
    name: str
    kind: Literal["measured", "modelled"]
    hardware: str
    forward: Seconds
    backward: Annotated[Seconds, Field(gt=0)]
    # Version 1 lacks it, so its optimiser is modelled.
    measured_optimiser: Seconds | None = None
    copy_overhead: Seconds
    copy_per_byte: Seconds
    leftovers: list[str]
    varies: bool
    frozen_bytes: Whole
    buffer_bytes: Whole
    memory: Annotated[int, Field(gt=0, lt=2**62)] | None
    notes: list[str]
    parameters: Annotated[list[SavedParameter], Field(min_length=1, max_length=MAX_PARAMETERS)]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        parameters = self.parameters
        if sorted(parameter.position for parameter in parameters) != list(range(len(parameters))):
            raise ValueError("the positions of the parameters must be 0, 1, 2 and so on, each once")
        times = [self.backward if parameter.ready is None else parameter.ready for parameter in parameters]
        if any(early > late for early, late in pairwise([*times, self.backward])):
            raise ValueError('the "ready" times must never fall, and must end within "backward"')
        if not any(parameter.bytes and parameter.ready is not None for parameter in parameters):
            raise ValueError("no parameter gets a gradient")
        return self


def parse_profile(text: str, path: PathLike) -> Profile:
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
    saved = validated(
        SavedProfile, document, path, version=VERSION, advice="Make it again with `collviz profile`."
    )
    return Profile(
        **saved.model_dump(exclude={"version", "parameters", "leftovers", "notes"}),
        parameters=tuple(Parameter(**vars(parameter)) for parameter in saved.parameters),
        leftovers=tuple(saved.leftovers),
        notes=tuple(saved.notes),
    )


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, value in pairs:
        if entries.setdefault(key, value) is not value and entries[key] != value:
            raise ValueError(f"{key!r} is given twice")
    return entries
