"""Bytes into text."""

import gzip
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from rlsuite import RlsuiteError
from rlsuite.io.files import read_toml
from rlsuite.io.source import Source


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\ufeff")))
@example("state,reward\n€5,1\n")
@example("# coding: cp1252\nÃ©")
def test_valid_utf_8_is_always_read_as_that(text):
    assert Source("f", text.encode()).text() == text


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_what_windows_programs_write(encoding, tmp_path):
    text = "\ufeff" * (encoding == "utf-16-be") + 'name = "café à 5 €"\r\nseed = 1\r\n'
    (path := tmp_path / "config.toml").write_bytes(text.encode(encoding))
    assert read_toml(path) == {"name": "café à 5 €", "seed": 1}


@pytest.mark.parametrize("content", [gzip.compress(b"SFG", mtime=0), b"\x89PNG\r\n\x1a\n\0\0\x81"])
@pytest.mark.parametrize("command", ["fit a.csv", "solve --env a.csv", "solve --env a.txt"])
def test_a_binary_file_is_refused_in_one_line(content, command, cli):
    Path(name := command.split()[-1]).write_bytes(content)
    assert name in cli(command).error


@pytest.mark.parametrize(
    ("line", "fix"), [("a =\xa01", "no-break spaces"), ("a = “q”", "curly quotes"), ("a", "fix")]
)
def test_toml_pasted_from_a_page_is_told_what_to_retype(line, fix, tmp_path):
    (path := tmp_path / "config.toml").write_text(f"seed = 1\n{line}\n", encoding="utf-8")
    with pytest.raises(RlsuiteError, match=f"not valid TOML: .*line 2.*{fix}"):
        read_toml(path)
