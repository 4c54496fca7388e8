"""Text from a probe or a matrix stays text."""

import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from bisect_env.reports import FORMATS, markdown, plain, render
from bisect_env.reports.document import Cell, Heading, Items, Paragraph, Table
from bisect_env.reports.text import excerpt
from tests.reports import samples
from tests.reports.readers import FOR_PEOPLE, Page, markdown_page, read

HOSTILE = samples.tainted(samples.HOSTILE)
TAME = samples.tainted("tame")
PIECES = [*"<>|`*_[]()!#\\&;~$@-+=.: \n\t\x1b\x00a1é", "<b>", "&lt;", "```", "\ud800", "1. ", "@me", "#12"]
NASTY = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)


@pytest.mark.parametrize("format", FORMATS)
def test_no_control_code_reaches_any_format(format):
    assert not re.search("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]", render(HOSTILE, format, width=80))


@pytest.mark.parametrize("format", FOR_PEOPLE)
def test_the_reader_gets_the_text_itself(format):
    assert f"Next: {plain(samples.HOSTILE)}" in read(HOSTILE, format)


def test_colour_adds_only_our_own_codes():
    painted = render(HOSTILE, "table", colour=True)
    assert re.sub("\x1b\\[[0-9;]*m", "", painted) == render(HOSTILE, "table")


def test_hostile_text_adds_no_element_to_the_page_or_the_markdown():
    for parse, format in ((Page, "html"), (markdown_page, "markdown")):
        hostile, tame = (parse(render(report, format)) for report in (HOSTILE, TAME))
        assert set(hostile.tags) <= set(tame.tags) - {"script"}
        assert {name for name, _ in hostile.attributes} <= {name for name, _ in tame.attributes}


def test_json_keeps_the_text_exactly():
    assert json.loads(render(HOSTILE, "json"))["probes"][0]["trials"][0]["stdout"] == samples.HOSTILE


@given(NASTY)
@example("- a")
@example("a #")
def test_markdown_shows_any_text_as_it_is_in_any_place(text):
    shown = plain(text).strip()
    for block, tags in (
        (Heading(text, 3), ["h3"]),
        (Paragraph(text), ["p"]),
        (Items("t", (text,)), ["p", "ul", "li"]),
        (Table(("t",), ((Cell(text),),)), ["table", "thead", "tr", "th", "tbody", "tr", "td"]),
    ):
        page = markdown_page(markdown.write([block]))
        assert shown in page.text
        assert not shown or [tag for tag in page.tags if tag != "code"] == tags


def test_markdown_notifies_nobody_and_links_no_issue():
    assert markdown.write([Paragraph("ask @octocat of #12 on xe@6.17")]) == "ask `@octocat` of `#12` on xe@6.17\n"


@given(NASTY)
@settings(max_examples=30)
def test_junit_is_well_formed_with_any_text(text):
    document = ElementTree.fromstring(render(samples.tainted(f"x{text}"), "junit"))
    assert document.find(".//testcase").get("name") == plain(f"x{text}")


@pytest.mark.parametrize("format", FORMATS)
def test_credentials_reach_no_format(format):
    text = render(samples.tainted(samples.SECRET), format, width=40)
    assert "example.com" in text
    assert "hunter2" not in text


def test_a_secret_is_masked_before_a_long_line_is_cut():
    assert "hunter" not in excerpt("x" * 380 + " https://me:hunter2" + "2" * 40 + "@example.com", 4)


def test_an_excerpt_keeps_the_line_that_shows_the_failure():
    assert excerpt("a\nNo device\nb\nc\nd\n", 2, "No device") == "No device\n[...]\nc\nd"
