"""The one report style: a single page that opens offline from disk."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from uvea import __version__


@cache
def _environment() -> Environment:
    folders = sorted(Path(__file__).parents[1].glob("*/templates"))
    environment = Environment(
        loader=FileSystemLoader(folders),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["version"] = __version__
    return environment


def render(template: str, /, **context: Any) -> str:
    """Fill a template from any `uvea/*/templates` folder. Every value is escaped.

    A page extends `base.html` and fills its blocks: `title`, `subtitle`, `content`, and if it needs them
    `head` and `scripts`. `base.css` lists the classes. The page can load nothing from the network.
    """
    return "".join(stream(template, **context))


def stream(template: str, /, **context: Any) -> Iterator[str]:
    """Like `render`, piece by piece, for a page too long to hold in memory."""
    return _environment().get_template(template).generate(**context)
