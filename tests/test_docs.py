"""Runs the manual's examples: every python block, and every rlsuite line of an sh block."""

import math
import re
import shlex
import shutil
import sys
import types
from pathlib import Path

import pytest

import rlsuite
from rlsuite.agents.registry import AGENTS
from rlsuite.cli import app
from rlsuite.envs.registry import WORLDS
from tests.helpers import TAXI

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
ADVICE = ROOT / "docs/when-it-does-not-learn.md"
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(*pages):
    return "\n".join((ROOT / page).read_text(encoding="utf-8") for page in pages)


def blocks_of(page):
    text = text_of(page).replace("Taxi-v4", TAXI)
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.M | re.S)


def commands_in(code):
    lines = re.findall(r"^rlsuite (.*)", code.replace("\\\n", " "), re.M)
    return [shlex.split(line, comments=True) for line in lines]


CURES = [code for language, code in blocks_of(ADVICE) if language == "sh"]


def kind_above(code):
    """The diagnosis that the heading of its section names, if any."""
    heading = re.findall(r"^#+ .*", text_of(ADVICE).partition(code)[0], re.M)[-1]
    return re.findall(r"\(`(.*)`\)", heading)


@pytest.fixture
def examples(tmp_path):
    for folder in "envs", "agents", "configs":
        shutil.copytree(ROOT / folder, tmp_path / folder)


@pytest.mark.parametrize("page", [p for p in PAGES if p != ADVICE], ids=lambda page: page.name)
def test_the_examples_run(page, cli, examples, monkeypatch):
    script = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", script)
    for language, code in blocks_of(page):
        if language == "python":
            exec(compile(code, page.name, "exec"), vars(script))
        elif language == "sh":
            for command in commands_in(code):
                result = cli("", *command)
                assert result.status == 0, f"{command}: {result.err}"


@pytest.mark.parametrize("code", CURES, ids=[commands_in(code)[0][2] for code in CURES])
def test_each_cure_works(code, cli, examples):
    before, after = (cli("", *command, "--json").json for command in commands_in(code))
    assert set(kind_above(code)) <= {each["kind"] for each in before["diagnosis"]}
    if after["policy_loss"] is None or before["policy_loss"] == 0:  # there is no loss to cure
        assert after["mean_return"] > before["mean_return"] + abs(before["mean_return"]) / 2
    else:
        assert after["policy_loss"] < (before["policy_loss"] or math.inf) / 10
        assert after["policy_loss"] < abs(after["optimal_value"]) / 50


@every_page
def test_links_lead_somewhere(page):
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', text_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", text_of(target).lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], link


def test_every_picture_is_shown():
    pictures = [*ROOT.glob("docs/pictures/**/*.png"), *ROOT.glob("docs/pictures/*.gif")]
    shown = {Path(link) for link in re.findall(r'pictures/([\w/.-]+)[)"]', text_of(*PAGES))}
    assert {picture.relative_to(ROOT / "docs/pictures") for picture in pictures} == shown


def test_every_page_agent_world_command_and_function_is_listed():
    pages = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [page for page in pages if page not in text_of("README.md")] == []
    commands = [each.name or each.callback.__name__ for each in app.registered_commands]
    for names, page in (AGENTS, "docs/agents.md"), ([*WORLDS, *commands], "docs/reference.md"):
        assert [name for name in names if not re.search(f"`{name}[` ]", text_of(page))] == []
    manual = text_of(*ROOT.glob("docs/*.md"))
    assert [name for name in rlsuite.__all__ if not re.search(rf"[`.]{name}\b", manual)] == []
