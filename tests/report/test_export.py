import json
import re
from collections import defaultdict
from html.parser import HTMLParser
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from report_samples import (
    Sketch,
    handover,
    hoisted_poll,
    hostile_result,
    many_kernels,
    replayed,
    result_of,
    stuck_flag,
    wait_cycle,
)

from cudalab.catalog import all_labs
from cudalab.cli import main
from cudalab.model.file import SavedRun, save_runs
from cudalab.report.export import to_html, to_html_fragment, to_perfetto, to_svg
from cudalab.report.export.html import MOST_EMBEDDED_SPANS, embedded_report


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.links, self.text = [], set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}
        self.links |= {value for name, value in attributes if name == "href"}

    def handle_data(self, data):
        self.text += data


def svg_texts(results):
    return [element.text for element in ElementTree.fromstring(to_svg(results)).iterfind(".//{*}text")]


def nanoseconds(microseconds):
    return round(microseconds * 1000)


@pytest.fixture
def saved(tmp_path):
    path = tmp_path / "run é.json"
    save_runs(path, [SavedRun(trace=stuck_flag())])
    return path


def export(*paths):
    return CliRunner().invoke(main, ["export", *map(str, paths)])


def test_the_svg_tells_the_story_and_names_its_evidence():
    expected = {
        "GPU: Test GPU",
        "count",
        "work.synchronize()",
        "920 ms folded",
        "cut",
        "never started: upload",
    }
    assert expected <= set(svg_texts([result_of(stuck_flag())]))


def test_the_svg_does_not_grow_with_the_trace():
    small, large = (len(to_svg([result_of(many_kernels(count))])) for count in (1000, 10_000))
    assert large < 1.2 * small


def test_a_users_text_stays_text_in_every_format():
    results = [hostile_result()]
    assert any("</script><img" in text for text in svg_texts(results))
    assert "</script><img" in json.loads(to_perfetto(results))["traceEvents"][0]["args"]["name"]
    for convert, scripts in ((to_html, 2), (to_html_fragment, 0)):
        page = Page(convert(results))
        assert "</script><img" in page.text and "\x1b" not in page.text
        assert "img" not in page.tags and page.tags.count("script") == scripts
        assert not page.attributes & {"src", "onerror"}
        assert all(re.fullmatch(r"#line[-\d]+", link) for link in page.links)


def test_the_fragment_has_its_findings_and_touches_nothing_outside_it():
    trace = stuck_flag()
    html = to_html_fragment([result_of(trace, wait_cycle(trace), hoisted_poll(trace))])
    page = Page(html)
    assert "is queued behind it" in page.text and "← the load, outside the loop" in page.text
    assert "svg" in page.tags and "id" not in page.attributes
    css = re.sub(r"/\*.*?\*/|@container[^{]*\{", "", re.search("<style>(.*)</style>", html, re.DOTALL)[1])
    selectors = [each.strip() for rule in re.findall(r"([^{}]+)\{", css) for each in rule.split(",")]
    assert selectors and all(re.match(r"(div)?\.cudalab\b", selector) for selector in selectors)


def test_a_run_without_a_timeline_gets_no_ruler():
    texts = svg_texts([result_of(Sketch().end(0, "exception"), outcome="error", reason="`f` is wrong")])
    assert texts[2:] == ["ERROR: f is wrong", "Nothing ran after set-up, so there is no timeline."]


def lines_of(html, *classes):
    """The text of the source lines that have none of these classes, by run."""
    runs = defaultdict(list)
    for run, names, text in re.findall(r'<li id="line-(\d+)[^"]*"(?: class="([^"]*)")?>(.*?)</li>', html):
        if not set(classes) & set(names.split()):
            runs[run].append(text)
    return list(runs.values())


@pytest.mark.parametrize("lab", [lab for lab in all_labs() if lab.variants], ids=lambda lab: lab.id)
def test_broken_and_fixed_differ_in_the_marked_lines_alone_and_every_link_leads_somewhere(lab):
    html = to_html(replayed(lab.id, "broken", "fixed"))
    broken, fixed = lines_of(html, "added", "removed")
    assert broken == fixed and len(fixed) > 10 and html.count("<h4>What the fix changes") == 1
    links = Page(html).links
    assert links and links <= {f"#{id}" for id in re.findall('<li id="(.*?)"', html)}


def test_an_edit_to_the_lab_since_the_run_is_not_taken_for_the_fix():
    (result,) = replayed("lab2", "broken")
    assert "What the fix changes" in to_html([result])
    result.trace.sources["broken.py"].text += "print('as it was then')\n"
    assert "the fix changes" not in to_html([result])


def test_an_embedded_report_of_a_long_run_keeps_to_its_still_picture():
    short, long = (
        embedded_report(result_of(many_kernels(count)), "lab") for count in (100, MOST_EMBEDDED_SPANS)
    )
    assert "script" in Page(short).tags and "script" not in Page(long).tags
    assert "can't be zoomed" in long and len(long) < 100_000


def test_perfetto_slices_never_overlap_and_each_arrow_joins_two():
    events = json.loads(to_perfetto([result_of(handover(recorded=True)), result_of(stuck_flag())]))[
        "traceEvents"
    ]
    slices, arrows = defaultdict(list), defaultdict(dict)
    for event in (event for event in events if event["ph"] == "X"):
        start, track = nanoseconds(event["ts"]), slices[event["pid"], event["tid"]]
        assert not track or track[-1][1] <= start
        track.append((start, start + nanoseconds(event["dur"]), event["cat"]))
    for event in (event for event in events if event["ph"] in "sf"):
        track = slices[event["pid"], event["tid"]]
        (arrows[event["id"]][event["ph"]],) = (
            (start, kind) for start, end, kind in track if start <= nanoseconds(event["ts"]) < end
        )
    assert all(arrow["s"][0] <= arrow["f"][0] for arrow in arrows.values())
    joined = [(arrow["s"][1], arrow["f"][1]) for arrow in arrows.values()]
    assert joined.count(("record", "wait-over")) == 1
    assert sum(source == "call" for source, _ in joined) == 7
    assert [event["name"] for event in events if event["ph"] == "i"] == ["never started: upload", "cut off"]


@pytest.mark.parametrize(
    ("name", "opening"), [("a.HTML", "<!doctype"), ("a.svg", "<svg"), ("a.Json", '{"display')]
)
def test_the_suffix_picks_the_format(saved, name, opening):
    assert export(saved, saved.with_name(name)).exit_code == 0
    assert saved.with_name(name).read_text(encoding="utf-8").startswith(opening)


def test_the_saved_trace_is_never_overwritten(saved):
    before = saved.read_bytes()
    other_name = saved.with_name("link.json")
    other_name.hardlink_to(saved)
    for out in (saved, other_name):
        outcome = export(saved, out)
        assert outcome.exit_code == 2 and "itself" in outcome.stderr
    assert saved.read_bytes() == before


@pytest.mark.parametrize(
    ("file", "out", "message"),
    [
        ("run é.json", "a.png", ".html, .svg or .json"),
        ("run é.json", "run é.json/a.svg", "Can't write"),
        ("none", "a.svg", "Can't read"),
    ],
)
def test_bad_paths_get_a_message(saved, file, out, message):
    outcome = export(saved.parent / file, saved.parent / out)
    assert outcome.exit_code == 2 and message in outcome.stderr
    assert list(saved.parent.iterdir()) == [saved]
