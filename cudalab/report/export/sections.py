"""The parts of an HTML report that are text: findings, notes and output."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from cudalab.diagnose.finding import Finding
from cudalab.model.trace import Site, Trace
from cudalab.report.export.markup import Child, prose, tag
from cudalab.report.export.sources import Anchors
from cudalab.report.findings import context_of, fix_of, repeats_of, step_rows
from cudalab.report.places import Listing, full_place, listing_of
from cudalab.report.summary import last_sites, notes_of, trimmed_output
from cudalab.report.words import one_line
from cudalab.runner.result import Result


def findings(result: Result, anchors: Anchors) -> list[Element]:
    return [_finding(finding, result, anchors) for finding in result.findings]


def lab_verdict(result: Result) -> Iterator[Element]:
    """Whether the run solves its exercise, or how it differs from what its lab says."""
    if result.exercise and result.passed:
        yield _labelled("passed", f"this solves {result.exercise.lab.id}'s exercise.")
    for surprise in result.surprises:
        yield _labelled("not yet" if result.exercise else "unexpected", *prose(surprise))


def notes(result: Result, anchors: Anchors) -> Iterator[Element]:
    for label, site in last_sites(result):
        yield _labelled(label, *_quoted(site, result.trace, anchors))
    for note in notes_of(result):
        yield _labelled("note", *prose(note))


def output(trace: Trace, most: int) -> Element | None:
    lines = trimmed_output(trace, most)
    return tag("div", tag("h4", "Output"), tag("pre", "\n".join(lines))) if lines else None


def _finding(finding: Finding, result: Result, anchors: Anchors) -> Element:
    trace = result.trace
    rule = tag("span", f"{finding.severity}[{finding.rule}]", class_="rule")
    place = _quoted(finding.site, trace, anchors) if finding.site else []
    fix = fix_of(finding, result.variant.lab if result.variant else None)
    return tag(
        "div",
        tag("p", rule, " ", *prose(finding.message + repeats_of(finding), anchors.linked), class_="message"),
        # The steps quote the line themselves.
        tag("p", *(place[:1] if finding.steps else place), context_of(finding)) if place else None,
        _steps(finding, trace, anchors) if finding.steps else None,
        _listing(listing_of(finding.compiled, trace)) if finding.compiled else None,
        _labelled("fix", *prose(fix, anchors.linked)) if fix else None,
        class_=f"finding {finding.severity}",
    )


def _quoted(site: Site, trace: Trace, anchors: Anchors) -> list[Child]:
    return [anchors.link(site, full_place(site, trace), class_="place"), " ", _code(one_line(site.text))]


def _steps(finding: Finding, trace: Trace, anchors: Anchors) -> Element:
    rows = (
        tag(
            "div",
            tag("strong", who),
            anchors.link(step.site, place, class_="place"),
            tag("span", _code(what), class_="what"),
            tag("span", *prose(why, anchors.linked), class_="why"),
        )
        for step, (who, place, what, why) in zip(finding.steps, step_rows(finding, trace), strict=True)
    )
    return tag("div", *rows, class_="steps")


def _listing(listing: Listing) -> Element:
    written = (_code_line(f"{number:>3}  {text}", "", marked) for number, text, marked in listing.source)
    compiled = (_code_line(text, note, bool(note)) for text, note in listing.compiled)
    columns = ((listing.file, written), ("compiled to (PTX)", compiled))
    return tag(
        "div", *(tag("div", tag("h4", name), tag("pre", *lines)) for name, lines in columns), class_="listing"
    )


def _code_line(text: str, note: str, marked: bool) -> Element:
    return tag("mark" if marked else "span", text, tag("i", f"  ← {note}") if note else None, "\n")


def _code(text: str) -> Element | None:
    return tag("code", text) if text else None


def _labelled(label: str, *body: Child) -> Element:
    return tag("p", tag("b", f"{label}: "), *body)
