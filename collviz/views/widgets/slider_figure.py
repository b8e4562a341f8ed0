"""A matplotlib figure under ipywidgets controls, redrawn in tens of milliseconds.

The figure is built once. The axes, ticks and grid are kept as pixels, and only the artists marked as moving
are drawn again, unless limits or labels changed. While the kernel draws, ipywidgets holds back all but the
newest value of a control, so dragging never builds a queue.
"""

from __future__ import annotations

import io
from collections.abc import Iterable
from typing import Any, ClassVar, TypeVar

import ipywidgets
import numpy as np
from matplotlib.artist import Artist
from PIL import Image

from collviz.basics.errors import CollvizError
from collviz.basics.files import PathLike
from collviz.views import markup
from collviz.views.figures.style import DARK, LIGHT, ShownFigure, Theme, chart_image, new_figure
from collviz.views.reopened import OutlivesKernel
from collviz.views.widgets.controls import Controlled
from collviz.views.widgets.picture import Picture

AnyArtist = TypeVar("AnyArtist", bound=Artist)


class SliderFigure(Controlled, OutlivesKernel):
    """Subclasses write `build` and `update`, and call `__init__` last, since it draws.

    Users get `figure`, `save`, `set` and `values`. A page with no kernel shows a PNG.
    """

    # With three rows of controls, JupyterLab at 1280 × 720 has room for a height of 4.9.
    inches: ClassVar[tuple[float, float]] = (8.6, 4.0)
    # What the picture shows, for those who cannot see it.
    alt = "A figure"

    def __init__(self, controls: dict[str, ipywidgets.ValueWidget]) -> None:
        self._controls, self._picture = controls, Picture(alt=self.alt)
        self._start(LIGHT)
        self._draw()
        for control in controls.values():
            control.observe(self._changed, "value")
        self._picture.observe(self._theme_changed, "dark")
        rows = ipywidgets.Layout(flex_flow="row wrap", max_width=f"{self.figure.css_width}px")
        self.widget = ipywidgets.VBox([ipywidgets.Box(list(controls.values()), layout=rows), self._picture])

    def build(self, figure: ShownFigure, theme: Theme) -> None:
        """Make the axes and artists, passing those that will change through `moving`. Runs once per theme."""
        raise NotImplementedError

    def update(self, *args: Any, **values: Any) -> object:
        """Change the artists to suit the controls, whose values come by name. Returns the caption."""
        raise NotImplementedError

    def moving(self, artist: AnyArtist) -> AnyArtist:
        self._moving.append(artist)
        return artist

    def all_moving(self, artists: Iterable[Artist]) -> None:
        self._moving += artists

    def save(self, path: PathLike) -> None:
        """Write the figure as it is now, as PNG, SVG or PDF."""
        self.figure.save(path)

    def _start(self, theme: Theme) -> None:
        self.theme, self.figure = theme, new_figure(*self.inches, theme)
        self._moving: list[Artist] = []
        self._backdrop: tuple[object, Any] = (None, None)
        self.build(self.figure, theme)

    def _theme_changed(self, change: Any) -> None:
        self._start(DARK if change.new else LIGHT)
        self._changed()

    def _changed(self, change: object = None) -> None:
        if self._held:
            return
        try:
            self._draw()
        except CollvizError as error:
            self._show(
                self._picture.png,
                markup.card("The picture is of the last setting that worked", error, tone="bad"),
            )

    def _draw(self) -> None:
        caption = self.update(**self.values)
        canvas: Any = self.figure.canvas
        visible = sorted((artist for artist in self._moving if artist.get_visible()), key=Artist.get_zorder)
        frame = [
            (a.viewLim.bounds, a.get_xscale(), a.get_yscale(), a.get_xlabel(), a.get_ylabel(), a.get_title())
            for a in self.figure.axes
        ]
        if frame != self._backdrop[0]:
            for artist in visible:
                artist.set_visible(False)
            canvas.draw()
            self._backdrop = frame, canvas.copy_from_bbox(self.figure.bbox)
            for artist in visible:
                artist.set_visible(True)
        canvas.restore_region(self._backdrop[1])
        for artist in visible:
            self.figure.draw_artist(artist)
        png = io.BytesIO()
        Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB").save(png, "png", compress_level=1)
        self._show(png.getvalue(), caption)

    def _show(self, png: bytes, caption: object) -> None:
        picture = self._picture
        with picture.hold_sync():
            picture.png, picture.width, picture.caption = (
                png,
                self.figure.css_width,
                markup.join([caption or ""]),
            )
            picture.frame += 1
        self._save_again()

    def _saved_html(self) -> str:
        picture = self._picture
        settings = "; ".join(
            f"{control.description}: {getattr(control, 'label', 'yes' if control.value else 'no')}"
            for control in self._controls.values()
        )
        image = chart_image(picture.png, picture.width, self.alt, dark=self.theme is DARK)
        caption = markup.paragraph(markup.Markup(picture.caption))
        return markup.join([markup.paragraph(settings, faint=True), image, caption])

    def _repr_mimebundle_(self, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        # There is no text/html, which would hide the PNG in an untrusted notebook.
        bundle = self.widget._repr_mimebundle_(**options) | {
            "image/png": self._picture.png,
            "text/plain": self.alt,
        }
        return bundle, {"image/png": {"width": self.figure.css_width, "alt": self.alt}}

    def __repr__(self) -> str:
        return f"<{self.alt}. Display it in a notebook, or call save(path).>"
