"""Controls that step through round values and show them with their units."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ipywidgets
from traitlets import TraitError

from collviz.basics.errors import InputError, unknown_name
from collviz.basics.units import Quantity, format_bandwidth, format_time, parse_bandwidth, parse_time

_STYLE = {"description_width": "104px"}


class Controlled:
    """Something under named controls, which redraws in `_changed` unless it is `_held`."""

    _controls: dict[str, Any]
    _held = False

    def _changed(self, change: object = None) -> None:
        raise NotImplementedError

    @property
    def values(self) -> dict[str, Any]:
        """What each control is set to."""
        return {name: control.value for name, control in self._controls.items()}

    def set(self, **values: Any) -> None:
        """Move controls from Python, as in `set(ranks=64, size="1MiB")`."""
        self._held = True
        try:
            for name, value in values.items():
                self._move(name, value)
        finally:
            self._held = False
            self._changed()

    def _move(self, name: str, value: Any) -> None:
        if name not in self._controls:
            raise unknown_name("control", name, self._controls)
        control = self._controls[name]
        try:
            if hasattr(control, "move_to"):
                control.move_to(value)
            elif isinstance(control, ipywidgets.Dropdown) and isinstance(value, str):
                control.value = dict(control.options).get(value, value)
            else:
                control.value = value
        except (TraitError, TypeError):
            raise InputError(f"{name} cannot be set to {value!r}.") from None


def _layout() -> ipywidgets.Layout:
    return ipywidgets.Layout(width="calc(50% - 8px)", min_width="300px")


def slider(
    label: str,
    values: Iterable[float],
    value: Quantity,
    show: Callable[[Any], str] = "{:,}".format,
    read: Callable[[Quantity], float] | None = None,
) -> ipywidgets.SelectionSlider:
    """A slider over `values` and `value`. `show` writes one for people, and `read` takes it from their text."""
    control = ipywidgets.SelectionSlider(options=[0], description=label, style=_STYLE, layout=_layout())
    stops = list(values)

    def move_to(wanted: Any) -> None:
        wanted = read(wanted) if read else wanted
        if wanted not in [stop for _, stop in options]:
            options[:] = {
                show(stop): stop
                for stop in sorted([*stops, wanted])
                if stop == wanted or show(stop) != show(wanted)
            }.items()
            control.options = tuple(options)
        control.value = wanted

    options: list[tuple[str, float]] = []
    control.move_to = move_to
    move_to(value)
    return control


def latency_slider(label: str, value: Quantity) -> ipywidgets.SelectionSlider:
    return slider(label, round_steps(1e-7, 1e-2), value, format_time, parse_time)


def bandwidth_slider(label: str, value: Quantity) -> ipywidgets.SelectionSlider:
    """It stops at the speeds in which links are sold."""
    gigabits = [0.1, 1, 2.5, 10, 25, 40, 50, 100, 200, 400, 800, 1600, 3200, 6400]
    return slider(label, [speed * 1e9 / 8 for speed in gigabits], value, in_bits, parse_bandwidth)


def in_bits(bandwidth: float) -> str:
    return format_bandwidth(8 * bandwidth).replace("B/s", "b/s")


def menu(label: str, choices: Mapping[str, Any], value: Any = None) -> ipywidgets.Dropdown:
    """`choices` maps what people see to what the figure gets. By default the first is chosen."""
    chosen = {} if value is None else {"value": value}
    return ipywidgets.Dropdown(
        options=list(choices.items()), description=label, style=_STYLE, layout=_layout(), **chosen
    )


def tick_box(label: str, value: bool) -> ipywidgets.Checkbox:
    return ipywidgets.Checkbox(value, description=label, style=_STYLE, layout=_layout())


def doublings(low: int, high: int) -> list[int]:
    """low, 2·low, 4·low, ... up to `high`."""
    return [low << k for k in range((high // low).bit_length())]


def round_steps(low: float, high: float, steps: Iterable[float] = (1, 2, 5)) -> list[float]:
    """..., 1, 2, 5, 10, 20, ... from `low` to `high`."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    values = [float(f"{step}e{power}") for step in steps for power in powers]
    return sorted(value for value in values if low <= value <= high)
