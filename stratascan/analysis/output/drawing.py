"""Plots as SVG, which the browser draws. Matplotlib would take longer than a small analysis.

Lengths are in pixels, and run right and down. A drawing grows to hold what is put in it.
"""

import base64
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal
from xml.etree.ElementTree import Element, SubElement, tostring

import numpy as np
from numpy.typing import ArrayLike
from rich.cells import cell_len

from stratascan.core.arrays import Floats
from stratascan.core.terminal import printable

LINE = 17  # From one line of text to the next.
_FONT, _LETTER = 13, 8  # The size of text, and a generous width of one letter.
_GAP, _TICK = 14, 4
_INK = "#1d2430"
_NOT_IN_XML = dict.fromkeys([0xFFFE, 0xFFFF], 0xFFFD)
_SHARE_BEFORE = {"start": 0, "middle": 0.5, "end": 1}

Ticks = Mapping[float, str]
Anchor = Literal["start", "middle", "end"]


class Drawing:
    """Shapes and text, and the corners of the box that they fill."""

    def __init__(self, width: float = 0, height: float = 0) -> None:
        self.group = Element("g")
        self.low, self.high = np.zeros(2), np.array([width, height], np.float64)

    def add(self, tag: str, **attributes: Any) -> Element:
        named = {name.replace("_", "-"): str(value) for name, value in attributes.items()}
        return SubElement(self.group, tag, named)

    def place(self, part: Drawing, x: float, y: float) -> None:
        self.add("g", transform=f"translate({x:.0f} {y:.0f})").append(part.group)
        self._hold(np.add([part.low, part.high], [x, y]))

    def text(
        self, x: float, y: float, text: str, anchor: Anchor = "middle", turn: int = 0, **style: Any
    ) -> None:
        """A line of text at the height ``y``, turned anticlockwise by ``turn`` degrees."""
        text = printable(text).translate(_NOT_IN_XML)
        moved = f"translate({x:.1f} {y:.1f}) rotate({-turn})"
        self.add("text", dy=".35em", text_anchor=anchor, transform=moved, **style).text = text
        ends = (np.arange(2) - _SHARE_BEFORE[anchor]) * text_width(text)
        corners = np.add.outer(ends, [-0.5j * LINE, 0.5j * LINE]) * np.exp(-1j * np.radians(turn))
        self._hold(np.column_stack([x + corners.real.ravel(), y + corners.imag.ravel()]))

    def data_uri(self) -> str:
        """For the ``src`` of an image."""
        left, top = np.floor(self.low) - _TICK
        width, height = np.ceil(self.high - self.low) + 2 * _TICK
        size = {"width": f"{width:g}", "height": f"{height:g}"}
        style = f"font: {_FONT}px sans-serif; fill: {_INK}; background: white"
        root = Element("svg", size, xmlns="http://www.w3.org/2000/svg", style=style)
        root.set("viewBox", f"{left:g} {top:g} {width:g} {height:g}")
        root.append(self.group)
        return "data:image/svg+xml;base64," + base64.b64encode(tostring(root, "utf-8")).decode()

    def _hold(self, corners: Floats) -> None:
        self.low = np.minimum(self.low, corners.min(axis=0))
        self.high = np.maximum(self.high, corners.max(axis=0))


class Plot(Drawing):
    """Data, between the values ``xs`` at its left and right, and ``ys`` at its foot and top."""

    def __init__(self, width: float, height: float, xs: ArrayLike, ys: ArrayLike) -> None:
        super().__init__(width, height)
        self.width, self.height = width, height
        self.xs, self.ys = np.asarray(xs, np.float64), np.asarray(ys, np.float64)

    def pixels(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """Where the points lie, as rows. Those with a missing value are left out."""
        (left, right), (foot, top) = self.xs, self.ys
        across = (np.ravel(x) - left) / (right - left) * self.width
        down = (np.ravel(y) - top) / (foot - top) * self.height
        points = np.column_stack(np.broadcast_arrays(across, down))
        return points[np.isfinite(points).all(axis=1)]

    def dots(self, x: ArrayLike, y: ArrayLike, colour: str, size: float) -> None:
        """Each is a line of no length, on a grid of half pixels: far shorter than a circle."""
        halves = np.rint(2 * self.pixels(x, y)).astype(np.int32)
        halves = np.unique(halves.view(np.int64)).view(np.int32)
        steps = "M%d %dh0" * (len(halves) // 2) % tuple(halves.tolist())
        style = {"stroke": colour, "stroke_width": 2 * size, "stroke_linecap": "round"}
        self.add("path", d=steps, transform="scale(.5)", **style)

    def line(self, x: ArrayLike, y: ArrayLike, colour: str = _INK, width: float = 1.5) -> None:
        points = _listed(self.pixels(x, y))
        self.add("polyline", points=points, fill="none", stroke=colour, stroke_width=width)

    def area(self, x: ArrayLike, y: ArrayLike, colour: str, **style: Any) -> None:
        self.add("polygon", points=_listed(self.pixels(x, y)), fill=colour, **style)

    def box(self, left: float, right: float, foot: float, top: float, colour: str) -> None:
        x, y = [left, right, right, left], [foot, foot, top, top]
        self.area(x, y, colour, shape_rendering="crispEdges")

    def caption(self, x: float, y: float, text: str, **style: Any) -> None:
        """Text that starts just right of a point, on a white rim."""
        rim: dict[str, Any] = {"stroke": "white", "stroke_width": 3, "paint_order": "stroke"}
        for across, down in self.pixels(x, y):
            self.text(across + _TICK, down, text, "start", **rim, **style)

    def title(self, *lines: str, **style: Any) -> None:
        for number, line in enumerate(lines):
            self.text(self.width / 2, LINE * (number - len(lines)), line, **style)

    def x_axis(self, name: str, ticks: Ticks, *, slanted: bool = False) -> None:
        """Unless they are ``slanted``, labels that would overlap the last one are left out."""
        self.line(self.xs, self.ys[0], width=1)
        free = -np.inf
        for x, label in zip(
            self.pixels(list(ticks), self.ys[0])[:, 0], ticks.values(), strict=True
        ):
            self.add("path", d=f"M{x:.1f} {self.height}v{_TICK}", stroke=_INK)
            if slanted:
                self.text(x, self.height + 2 * _TICK, label, "end", turn=55)
            elif x - text_width(label) / 2 >= free:
                self.text(x, self.height + _GAP, label)
                free = x + text_width(label) / 2
        if name:
            self.text(self.width / 2, self.high[1] + LINE / 2 + _TICK, name)

    def y_axis(self, name: str, ticks: Ticks) -> None:
        self.line(self.xs[0], self.ys, width=1)
        for y, label in zip(
            self.pixels(self.xs[0], list(ticks))[:, 1], ticks.values(), strict=True
        ):
            self.add("path", d=f"M0 {y:.1f}h-{_TICK}", stroke=_INK)
            self.text(-2 * _TICK, y, label, "end")
        if name:
            self.text(self.low[0] - LINE / 2 - _TICK, self.height / 2, name, turn=90)


def grid(parts: Sequence[Drawing], across: int) -> Drawing:
    """The parts in rows, with their origins aligned and room for all that they hold."""
    padded = [*parts, *[Drawing()] * (-len(parts) % across)]
    corners = np.reshape([(part.low, part.high) for part in padded], (-1, across, 2, 2))

    def origins(ends: Floats) -> Floats:
        low, high = ends[..., 0].min(axis=0), ends[..., 1].max(axis=0)
        return np.cumsum(high - low + _GAP) - high - _GAP

    xs, ys, whole = origins(corners[..., 0]), origins(corners[..., 1].swapaxes(0, 1)), Drawing()
    for number, part in enumerate(parts):
        whole.place(part, xs[number % across], ys[number // across])
    return whole


def legend(entries: Iterable[tuple[str, str]], down: int) -> Drawing:
    """Names and their colours, in columns of ``down``."""
    whole, left = Drawing(), 0.0
    for number, (name, colour) in enumerate(entries):
        if number % down == 0:
            left = whole.high[0] + _GAP
        y = LINE * (number % down + 0.5)
        whole.add("circle", cx=left, cy=y, r=5, fill=colour)
        whole.text(left + 10, y, name, "start")
    return whole


def text_width(text: str) -> float:
    return _LETTER * cell_len(text)


def around(values: Floats) -> Floats:
    """A range that holds the known values, with a margin."""
    known = values[np.isfinite(values)]
    low, high = (float(known.min()), float(known.max())) if len(known) else (0, 0)
    margin = 0.05 * (high - low or abs(low) or 1)
    return np.array([low - margin, high + margin])


def round_numbers(ends: Floats, most: int = 6, steps: Sequence[float] = (1, 2, 5, 10)) -> Floats:
    """The multiples of the least round step that cuts a range in at most ``most`` parts.

    >>> round_numbers(np.array([-0.3, 7])).tolist()
    [0.0, 2.0, 4.0, 6.0]
    """
    low, high = ends
    if not 0 < (least := (high - low) / most) < np.inf:
        return np.empty(0)
    choices = 10 ** np.floor(np.log10(least)) * np.array(steps)
    step = choices[np.searchsorted(choices[:-1], least)]
    return np.arange(np.ceil(low / step), np.floor(high / step) + 1) * step + 0.0  # Never -0.


def round_ticks(ends: Floats, form: str = ",.14g") -> Ticks:
    return {tick: format(tick, form) for tick in round_numbers(ends)}


def _listed(points: Floats) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points.tolist())
