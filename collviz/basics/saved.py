"""What the saved formats share. This loads pydantic, so import it only where a file is read or written."""

from __future__ import annotations

from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from collviz.basics.errors import InputError
from collviz.basics.files import PathLike

# pydantic's names for faults, where its own words would speak of Python.
_WANTED = {
    "model_type": "a set of keys and values",
    "dict_type": "a set of keys and values",
    "list_type": "a list",
    "tuple_type": "a list",
    "string_type": "text",
    "bool_type": "true or false",
    "bool_parsing": "true or false",
    "int_type": "a whole number",
    "int_parsing": "a whole number",
    "int_from_float": "a whole number",
    "float_type": "a number",
    "float_parsing": "a number",
    "greater_than": "more than {gt:,.12g}",
    "greater_than_equal": "at least {ge:,.12g}",
    "less_than": "less than {lt:,.12g}",
    "less_than_equal": "at most {le:,.12g}",
    "too_short": "a list of at least {min_length:,}",
    "too_long": "a list of at most {max_length:,}",
}


class Saved(BaseModel):
    """A saved format, or a part of one. A validator may raise InputError or ValueError in plain words."""

    model_config = ConfigDict(allow_inf_nan=False, protected_namespaces=())


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], data: Any, path: PathLike, *, version: int, advice: str = "") -> Model:
    """`data`, parsed from `path`, as a `model`. `version` is the newest that this collviz reads."""
    found = data.get("version") if isinstance(data, dict) else None
    if isinstance(found, int) and found > version:
        raise InputError(
            f"{path} has version {found}, and this collviz reads up to {version}. Upgrade collviz."
        )
    try:
        return model.model_validate(data)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the misspelling is the cause.
        first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        raise InputError(f"{path}: {_in_words(first).rstrip('.')}. {advice}".rstrip()) from None


def _in_words(fault: ErrorDetails) -> str:
    """Such as '"parameters[3].bytes" must be at least 0, not -1'."""
    steps = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in fault["loc"])
    field = f'"{steps.removeprefix(".")}"' if steps else "its content"
    kind, context = fault["type"], fault.get("ctx", {})
    if kind == "missing":
        return f"{field} is missing"
    if kind == "extra_forbidden":
        return f"there is no key {field}"
    if kind == "value_error":
        return f"in {field}: {context['error']}" if steps else str(context["error"])
    given = f"{context.get('actual_length', fault['input'])!r:.60}"
    if kind in _WANTED:
        return f"{field} must be {_WANTED[kind].format(**context)}, not {given}"
    if fault["msg"].startswith("Input should "):
        return f"{field} must {fault['msg'].removeprefix('Input should ')}, not {given}"
    return f"{field} cannot be {given}: {fault['msg']}"
