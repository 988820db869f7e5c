"""Runs the manual's examples: every python block, and every rlsuite line of an sh block."""

import re
import shlex
import shutil
import sys
import types
from pathlib import Path

import pytest

from rlsuite.agents.registry import AGENTS
from rlsuite.cli import app
from rlsuite.envs.registry import WORLDS
from tests.helpers import TAXI

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def text_of(*pages):
    return "\n".join((ROOT / page).read_text(encoding="utf-8") for page in pages)


@every_page
def test_the_examples_run(page, cli, tmp_path, monkeypatch):
    for folder in "envs", "agents", "configs":
        shutil.copytree(ROOT / folder, tmp_path / folder)
    script = types.ModuleType("example")
    monkeypatch.setitem(sys.modules, "example", script)
    for language, code in re.findall(r"^```(\w+)\n(.*?)^```", text_of(page), re.M | re.S):
        code = code.replace("Taxi-v4", TAXI)
        if language == "python":
            exec(compile(code, page.name, "exec"), vars(script))
        elif language == "sh":
            for line in re.findall(r"^rlsuite (.*)", code.replace("\\\n", " "), re.M):
                result = cli("", *shlex.split(line, comments=True))
                assert result.status == 0, f"{line}: {result.err}"


@every_page
def test_links_lead_somewhere(page):
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', text_of(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if anchor:
            titles = re.findall(r"^#+ (.*)", text_of(target).lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles], link


def test_every_page_agent_world_and_command_is_listed():
    pages = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert [page for page in pages if page not in text_of("README.md")] == []
    commands = [each.name or each.callback.__name__ for each in app.registered_commands]
    for names, pages in (
        (AGENTS, ["docs/agents.md"]),
        (WORLDS, ["docs/worlds.md"]),
        (commands, ["docs/commands.md"]),
    ):
        assert [name for name in names if not re.search(f"`{name}[` ]", text_of(*pages))] == []
