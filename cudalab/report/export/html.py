"""Reports in HTML: a page with timelines to zoom, a report within a page, and a fragment for a notebook."""

import base64
import hashlib
from collections.abc import Sequence
from importlib.resources import files
from xml.etree.ElementTree import Element

import msgspec

from cudalab.report import summary
from cudalab.report.export import sections
from cudalab.report.export.markup import prose, serialized, tag
from cudalab.report.export.scene import Scene
from cudalab.report.export.shapes import SpanStyle, swatch
from cudalab.report.export.sources import Anchors, VariantDiff, source_files
from cudalab.report.export.svg import NO_TIMELINE, still_timeline, svg_element
from cudalab.report.timeline import lay_out_runs, shared_axis
from cudalab.report.timeline.picture import name_width
from cudalab.report.words import one_line
from cudalab.runner.result import Result

# Past this many spans an embedded report keeps to its still picture, whose size is bounded.
MOST_EMBEDDED_SPANS = 10_000

_ZOOMS = {"+": "Zoom in", "-": "Zoom out", "0": "Show all"}
_HINTS = {
    "mouse": "Ctrl and the wheel zoom; drag to pan. Point at a span for its details, and click for its line.",
    "touch": "Pinch to zoom, drag to pan, tap a span for its details.",
    "keys": "Arrows pick a span, Enter goes to its line, + − 0 zoom, Shift and ← → pan.",
}


def to_html(results: Sequence[Result]) -> str:
    explained = (
        _explanation(result, results, _anchors(result, "line", number), embedded=False)
        for number, result in enumerate(results)
    )
    report = _report(results, "line", list(explained), zoomable_up_to=None)
    return page(summary.title_of(results), serialized(report, "html"))


def embedded_report(result: Result, prefix: str) -> str:
    """One run's timeline, findings and folded sources, for the body of a `page`. Its ids start with `prefix`.

    It doesn't say whether the run solves its exercise: that is the page's to say.
    """
    explanation = _explanation(result, [result], _anchors(result, prefix, 0), embedded=True)
    return serialized(_report([result], prefix, [explanation], MOST_EMBEDDED_SPANS), "html")


def page(title: str, body: str, css: str = "") -> str:
    """A whole document around the markup `body`. It may fetch nothing, and run no script but its own."""
    script = "".join(map(_asset, ("axis.js", "canvas.js", "viewer.js", "page.js")))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    policy = f"default-src 'none'; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=policy),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", _asset("report.css"), _asset("page.css"), css),
    )
    top, heading, end = (
        serialized(element, "html")
        for element in (head, tag("h1", title), tag("script", script, type="module"))
    )
    return f'<!doctype html>\n<html lang="en">{top}<body class="cudalab">{heading}{body}{end}</body></html>\n'


def to_html_fragment(results: Sequence[Result]) -> str:
    """It has no script and no id, and its styles touch nothing outside it."""
    parts = [tag("style", _asset("report.css")), tag("div", svg_element(results), class_="still")]
    for result in results:
        anchors = Anchors(result.trace, None)
        texts = [
            *sections.findings(result, anchors),
            *sections.lab_verdict(result),
            *sections.notes(result, anchors),
            sections.output(result.trace, 20),
        ]
        if any(text is not None for text in texts):
            heading = tag("h3", summary.name_of(result)) if len(results) > 1 else None
            parts.append(tag("section", heading, *texts))
    # Notebooks would read the dollar signs of PTX as mathematics.
    return serialized(tag("div", *parts, class_="cudalab tex2jax_ignore mathjax_ignore"), "html")


def _anchors(result: Result, prefix: str, run: int) -> Anchors:
    return Anchors(result.trace, f"{prefix}-{run}")


def _report(
    results: Sequence[Result], prefix: str, explanations: list[Element], zoomable_up_to: int | None
) -> Element:
    """Each timeline is a still picture until the script replaces it, for where scripts are blocked."""
    timelines = lay_out_runs(results)
    axis, names = shared_axis(timelines), name_width(timelines)
    spans = sum(len(track.items) + len(track.unplaced) for each in timelines for track in each.tracks)
    scene = Scene(axis) if zoomable_up_to is None or spans <= zoomable_up_to else None
    runs = []
    for number, (result, timeline) in enumerate(zip(results, timelines, strict=True)):
        anchors = _anchors(result, prefix, number)
        picture = tag("p", NO_TIMELINE, class_="aside")
        if timeline.tracks:
            picture = tag("div", still_timeline(result, timeline, axis, names, anchors), class_="still")
        runs.append(tag("div", *_verdict(result), picture, class_="timeline"))
        if scene:
            scene.add(timeline, result.findings, anchors)
    comparison = summary.comparison_of(results)
    return tag(
        "div",
        *(tag("p", label, class_="evidence") for label in summary.evidence_of(results)),
        *runs,
        _controls(scene) if scene and spans else None,
        None
        if scene
        else tag("p", f"With {spans:,} spans, this timeline can't be zoomed here.", class_="aside"),
        tag("p", tag("b", comparison)) if comparison else None,
        tag("div", *explanations, class_="runs"),
        _data(scene) if scene else None,
        class_="report",
    )


def _verdict(result: Result) -> list[Element]:
    headline = summary.headline_of(result)
    outcome = tag("b", headline.upper(), class_=f"outcome {headline}")
    verdict = tag("p", outcome, *prose(summary.verdict_of(result)))
    if result.variant is None:
        return [verdict]
    about = prose(one_line(result.variant.declared.summary))
    return [tag("h2", summary.name_of(result), " ", tag("span", *about)), verdict]


def _controls(scene: Scene) -> Element:
    buttons = (tag("button", label, type="button", data_key=key) for key, label in _ZOOMS.items())
    hints = (tag("span", hint, class_=f"hint {device}") for device, hint in _HINTS.items())
    legend = tag("div", *map(_legend_entry, scene.styles), class_="legend")
    return tag("div", legend, tag("div", *buttons, *hints, class_="tools"), class_="controls", hidden="")


def _legend_entry(style: SpanStyle) -> Element:
    sample, width = swatch(style, 1, 12)
    return tag("span", tag("svg", *sample, width=width + 2, height=24), style.meaning)


def _data(scene: Scene) -> Element:
    # Nothing in the data may look like the end of its element.
    data = msgspec.json.encode(scene.data()).decode().replace("<", "\\u003c")
    return tag("script", data, type="application/json")


def _explanation(result: Result, results: Sequence[Result], anchors: Anchors, embedded: bool) -> Element:
    diff = VariantDiff(result, results)
    healthy = result.outcome == "ok" and not result.findings and not result.withheld
    texts = tag(
        "div",
        tag("h2", summary.name_of(result)) if len(results) > 1 else None,
        tag("p", "No findings.") if healthy and not embedded else None,
        *sections.findings(result, anchors),
        *(() if embedded else sections.lab_verdict(result)),
        *sections.notes(result, anchors),
        diff.element(anchors),
        sections.output(result.trace, 20 if embedded else 200),
        class_="explanation",
    )
    sources = tag("div", *source_files(result, anchors, diff, unfold=not embedded))
    return tag("section", texts, sources, class_="beside" if len(results) == 1 and not embedded else "")


def _asset(name: str) -> str:
    return (files(__package__) / name).read_text(encoding="utf-8")
