"""The example files in the manual's pages."""

import re

_FILE = re.compile(r"^\*\*`(\S+)`\*\*\n\n```\w*\n(.*?)^```", re.MULTILINE | re.DOTALL)


def write_files(page, folder):
    """A fenced block is a file if its name stands above it, as bold code."""
    for name, text in _FILE.findall(page.read_text()):
        (folder / name).write_text(text)
