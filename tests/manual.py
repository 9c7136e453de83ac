"""The manual's pages, and the examples in them."""

import re
import shlex
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    """Each fenced block's language and text."""
    return re.findall(r"^```(\w*)\n(.*?)^```", page.read_text(), re.M | re.S)


def calls(text):
    lines = re.findall(
        r"^ *(uvea [a-z]+ .*-.*|uvea (?:serve|models|study|evaluate).*)$", text.replace("\\\n", " "), re.M
    )
    return [shlex.split(line, comments=True)[1:] for line in lines]
