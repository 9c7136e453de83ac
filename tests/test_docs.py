"""The manual's commands and links, against the product."""

import re

import pytest
import typer
from manual import PAGES, ROOT, blocks, calls

from uvea.cli import app
from uvea.training import METHODS

UVEA = typer.main.get_command(app)


def commands(group=UVEA, words=("uvea",)):
    for name, each in group.commands.items():
        yield " ".join((*words, name)), each
        if hasattr(each, "commands"):
            yield from commands(each, (*words, name))


def parsed(words):
    """As the command would, without running it."""
    command = UVEA
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    return command.make_context(command.name, list(words)).params


def check(words):
    given = parsed(words)
    if words[0] == "train":
        assert given["method"] in (None, *METHODS[given["task"]])


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_parse_and_its_links_lead_somewhere(page):
    text = page.read_text()
    for words in calls("\n".join(code for _, code in blocks(page))):
        check(words)
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
    for script in re.findall(r"(?:benchmarks|scripts)/\w+\.\w+", text):
        assert (ROOT / script).is_file()


@pytest.mark.parametrize(("name", "command"), list(commands()), ids=lambda x: x if isinstance(x, str) else "")
def test_every_commands_help_has_an_example_that_parses(name, command):
    examples = calls(command.help)
    assert any(" ".join(["uvea", *words]).startswith(name) for words in examples)
    for words in examples:
        check(words)


def test_a_misspelt_option_would_be_noticed():
    with pytest.raises(Exception, match="No such option"):
        check(["analyze", "photos", "-o", "out", "--mask"])
