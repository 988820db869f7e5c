"""What Windows and macOS do differently, simulated."""

import io
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import rlsuite
from rlsuite import terminal
from rlsuite.agents.checkpoint import archive
from rlsuite.agents.registry import AGENTS
from rlsuite.cli import main
from rlsuite.io import files
from rlsuite.io.files import locked
from tests.helpers import posix_only, same, trained


def printed(monkeypatch, encoding, *arguments):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    with monkeypatch.context() as patch, pytest.raises(SystemExit) as stop:
        patch.setattr(sys, "stdout", stream)
        patch.setattr(sys, "__stdout__", stream)
        main(arguments)
    assert stop.value.code == 0
    return stream.buffer.getvalue().decode(encoding)


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "ascii"])
def test_an_old_console_gets_arrows_and_equations_in_ascii(encoding, monkeypatch):
    policy = printed(monkeypatch, encoding, "solve").splitlines()[1:4]
    assert [row[:7] for row in policy] == ["> > > .", "^ # ^ .", "^ < < <"]
    texts = {name: printed(monkeypatch, encoding, "list", name) for name in AGENTS}
    assert "Q(s,a) <- Q(s,a) + " in texts["q"]
    assert "[r + gamma max Q(s'," in texts["q"]
    assert "gamma^m" in texts["td"]
    assert [name for name, text in texts.items() if "?" in text or "\\u" in text] == []


def test_a_name_that_the_console_lacks_is_transliterated():
    stream = io.TextIOWrapper(io.BytesIO(), "cp1252", write_through=True)
    terminal.SafeStream(stream).write("café, Łódź, Москва")
    assert stream.buffer.getvalue().decode("cp1252") == "café, Lódz, Moskva"


def test_columns_line_up_on_screen_and_show_each_cell_as_it_is():
    rows = [("東京", "1e3"), ("e\u0301", "007"), ("[b]", "True"), ("\a", "")]
    assert terminal.columns(rows, indent="", align=["left", "right"]).splitlines() == [
        "東京   1e3",
        "e\u0301      007",
        "[b]   True",
        r"\x07",
    ]


def test_control_codes_in_a_name_are_printed_as_text(cli):
    name = "\x1b]0;title\x07\x1b[2J\x9bend"
    header = "state,action,next_state,probability,reward\n"
    Path("world.csv").write_text(f"{header}{name},{name},done,1,1\n", "utf-8")
    Path("wrong.csv").write_text(f"{header}{name},{name},done,0.5,1\n", "utf-8")
    solved, refused = cli("solve --env world.csv"), cli("solve --env wrong.csv")
    assert r"\x1b]0;title\x07\x1b[2J\x9bend" in solved.out
    assert refused.status == 1
    assert not {*"\x1b\x07\x9b"} & {*solved.out, *solved.err, *refused.err}


@pytest.mark.parametrize(
    ("platform", "line"),
    [("win32", r'go runs\a "my run" "a&b"'), ("linux", r"go 'runs\a' 'my run' 'a&b'")],
)
def test_a_command_is_quoted_for_the_systems_shell(platform, line, monkeypatch):
    monkeypatch.setattr(sys, "platform", platform)
    assert terminal.command_line("go", r"runs\a", "my run", "a&b") == line


@posix_only
def test_a_world_whose_path_holds_a_colon_is_kept_with_its_run(cli):
    Path("C:lake.txt").write_text("SG\n")
    assert cli("train --env C:lake.txt --episodes 5 --out run").status == 0
    Path("C:lake.txt").unlink()
    assert cli("eval run --json").json["episodes"] == 100


@pytest.fixture
def held(monkeypatch):
    """The names of files that Excel has open: they can be read, but not written or replaced."""
    names, plain_open, plain_replace = set(), Path.open, Path.replace

    def refuse(path):
        if Path(path).name in names:
            raise PermissionError(13, "The process cannot access the file")

    def opened(path, mode="r", *more, **others):
        if mode[0] != "r":
            refuse(path)
        return plain_open(path, mode, *more, **others)

    monkeypatch.setattr(Path, "open", opened)
    monkeypatch.setattr(Path, "replace", lambda path, to: refuse(to) or plain_replace(path, to))
    monkeypatch.setattr(files, "_RETRY_SECONDS", (0,))
    return names


@pytest.mark.parametrize("closed_at", [20, None])
def test_a_log_that_is_held_open_stops_nothing_and_loses_nothing(held, closed_at, grid, tmp_path):
    def meddle(report):
        if report.episode in (10, closed_at):
            held.symmetric_difference_update({"episodes.csv"})

    agent = rlsuite.make_agent("q", grid, seed=0)
    rlsuite.train(agent, grid, episodes=30, seed=0, out=tmp_path, callback=meddle)
    assert (tmp_path / "episodes.pending.csv").exists() == (closed_at is None)
    rlsuite.resume(tmp_path, episodes=35)
    held.clear()
    assert same(
        rlsuite.resume(tmp_path, episodes=40).returns, trained("q", grid, episodes=40).returns
    )
    assert len((tmp_path / "episodes.csv").read_text().splitlines()) == 41
    assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.usefixtures("unrendered")
def test_results_that_are_held_open_are_named_and_the_runs_are_kept(held, cli):
    command = "compare --agents q --env grid4x3 --seeds 2 --episodes 5 --out both"
    assert cli(command).status == 0
    held.add("results.csv")
    assert "results.csv, which another program may have open; close it" in cli(command).err
    assert len(list(Path("both/runs").iterdir())) == 2


@pytest.mark.parametrize("command", ["tune --trials 1", "compare --agents q", "train --resume"])
def test_a_folder_takes_one_command_at_a_time(command, cli):
    if is_run := command.startswith("train"):
        cli("train --episodes 1 --out busy")
    with locked(Path("busy")):
        more = [] if is_run else ["--env", "grid4x3", "--episodes", "1", "--out"]
        assert "busy is in use by another command" in cli(command, *more, "busy").error


def test_a_failed_first_checkpoint_leaves_the_folder_free(cli, monkeypatch):
    def full(path, data):
        raise rlsuite.RlsuiteError("the disk is full")

    with monkeypatch.context() as patch:
        patch.setattr(archive, "write", full)
        assert "disk is full" in cli("train --episodes 5 --out run").error
    assert cli("train --episodes 5 --out run").status == 0

    Path("run/agent.npz").unlink()  # as after a kill
    assert "--resume" not in cli("train --out run").error
    advice = cli("train --resume run").error.partition("start it again with: rlsuite ")[2]
    assert cli(advice, "--json").json["episodes"] == 5


def test_a_worker_ends_with_the_process_that_hired_it_though_that_is_not_its_parent():
    watch = "from rlsuite.experiments.workers import _end_with; _end_with({}); print(); input()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen([sys.executable, "-c", "input()"], **pipes) as boss,
        subprocess.Popen([sys.executable, "-uc", watch.format(boss.pid)], **pipes) as worker,
    ):
        worker.stdout.readline()
        assert psutil.Process(worker.pid).is_running()
        boss.kill()
        assert worker.wait(60) == 1
