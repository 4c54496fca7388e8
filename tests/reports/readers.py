"""Each format as its reader sees it, through a real parser."""

from html.parser import HTMLParser
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from bisect_env.reports import render

FOR_PEOPLE = ("table", "markdown", "junit", "html")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, data):
        self.text += data


def markdown_page(text):
    return Page(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(text))


def read(report, format):
    """The words that the reader of a format gets."""
    text = render(report, format)
    if format == "junit":
        return ElementTree.fromstring(text).find(".//system-out").text
    return text if format == "table" else (markdown_page if format == "markdown" else Page)(text).text
