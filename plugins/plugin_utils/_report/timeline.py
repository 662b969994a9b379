"""The page's timeline: a lane of bars for each host, on one axis from which idle time is cut."""

from __future__ import annotations

import bisect
import math
import time
from dataclasses import dataclass
from typing import NamedTuple

from ...module_utils._contract.times import duration
from .._components.registry import order_of_work
from .history import Span
from .wording import first_few, shorten

PARTS = order_of_work()
IDLE_SECONDS = 60  # a longer pause on all hosts is cut out
LEFT, WIDTH = 130, 1060  # the room for the hosts' names, and for the bars
TOP, LANE = 22, 26  # the height of the axis, and of each host's lane
LEAST = 4  # the width of the shortest span, and of a gap that keeps two apart
TICK_GAP = 100  # the least distance between the marks of one period
LABEL = 150  # the room that a time on the axis needs


@dataclass(frozen=True)
class Tick:
    """A mark on the axis."""

    x: str
    begins_period: bool
    label: str  # empty where there is no room for one


class Bar(NamedTuple):
    """Some spans that are drawn as one. It is a tuple because Jinja unpacks thousands of those fastest."""

    style: str  # a class in page.css
    x: str
    width: str
    title: str
    label: str  # empty where it does not fit into the bar
    label_x: str


@dataclass(frozen=True)
class Lane:
    """The bars of one host."""

    host: str
    label: str
    top: int
    bars: list[Bar]


@dataclass(frozen=True)
class Timeline:
    """All that timeline.html.j2 draws."""

    width: int
    height: int
    ticks: list[Tick]
    lanes: list[Lane]
    legend: list[str]  # the styles that are in use


class Axis:
    """Gives each moment its place. `periods` are the times in which any host was at work."""

    def __init__(self, spans: list[Span]) -> None:
        self.periods: list[list[float]] = []
        for span in sorted(spans, key=lambda each: each.start):
            if self.periods and span.start - self.periods[-1][1] <= IDLE_SECONDS:
                self.periods[-1][1] = max(self.periods[-1][1], span.end)
            else:
                self.periods.append([span.start, span.end])
        self._starts = [start for start, _ in self.periods]
        gap = min(24, WIDTH / 4 / len(self.periods))
        busy = sum(end - start for start, end in self.periods)
        self.scale = (WIDTH - gap * (len(self.periods) - 1)) / max(busy, 0.001)
        self._places = [float(LEFT)]
        for start, end in self.periods:
            self._places.append(self._places[-1] + (end - start) * self.scale + gap)

    def place(self, moment: float) -> float:
        """How far to the right a moment is."""
        period = bisect.bisect_right(self._starts, moment) - 1
        return self._places[period] + (moment - self._starts[period]) * self.scale


def timeline(by_host: dict[str, list[Span]]) -> Timeline | None:
    """Lay out the hosts' spans, unless there are none."""
    everything = [span for spans in by_host.values() for span in spans]
    if not everything:
        return None
    axis = Axis(everything)
    lanes = [
        Lane(host, shorten(host, 18), TOP + at * LANE, [_bar(group, axis) for group in _groups(spans, axis)])
        for at, (host, spans) in enumerate(by_host.items())
    ]
    used = {span.part for span in everything} | {"failed" for span in everything if span.failed}
    legend = [style for style in (*PARTS, "failed") if style in used]
    return Timeline(LEFT + WIDTH + 10, TOP + LANE * len(lanes), _ticks(axis), lanes, legend)


def _ticks(axis: Axis) -> list[Tick]:
    ticks, free_from = [], 0.0
    least = TICK_GAP / axis.scale  # a clock that has jumped can make a span of years
    step = next((each for each in (1, 5, 15, 30, 60, 120, 300, 900) if each >= least), math.ceil(least / 3600) * 3600)
    for start, end in axis.periods:
        for offset in range(0, int(end - start) + 1, step):
            x, label = axis.place(start + offset), ""
            room = LABEL / 3 if offset else LABEL
            if free_from <= x <= LEFT + WIDTH - room:
                stamp = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(start))
                label = _since_start(offset) if offset else stamp
                free_from = x + room
            ticks.append(Tick(f"{x:.1f}", not offset, label))
    return ticks


def _since_start(seconds: int) -> str:
    return f"+{seconds // 60}:{seconds % 60:02}" if seconds < 7200 else f"+{duration(seconds)}"


def _groups(spans: list[Span], axis: Axis) -> list[list[Span]]:
    """The spans of each bar, with failures last so that they are on top.

    Spans of one part that touch are drawn as one, so a thousand templates make a few bars.
    """
    groups: list[list[Span]] = []
    for span in sorted(spans, key=lambda each: (each.failed, each.part, each.start)):
        last = groups[-1][-1] if groups else None
        alike = last and (last.part, last.failed) == (span.part, span.failed)
        if last and alike and axis.place(span.start) - axis.place(last.end) <= LEAST:
            groups[-1].append(span)
        else:
            groups.append([span])
    return sorted(groups, key=lambda group: (group[0].failed, group[0].start - group[-1].end))


def _bar(group: list[Span], axis: Axis) -> Bar:
    first, end = group[0], max(span.end for span in group)
    x = axis.place(first.start)
    width = max(axis.place(end) - x, LEAST)
    title = label = f"{first.part} {duration(end - first.start)}"
    if first.failed:
        title += " (did not succeed)"
    if first.name != first.part:
        title += f": {first_few([span.name for span in group])}"
    style = "failed" if first.failed or first.part not in PARTS else first.part
    if width <= 7.5 * len(label):
        return Bar(style, f"{x:.1f}", f"{width:.1f}", title, "", "")
    return Bar(style, f"{x:.1f}", f"{width:.1f}", title, label, f"{x + 6:.1f}")
