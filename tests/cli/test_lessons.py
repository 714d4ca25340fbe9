import socket
import sys

import pytest
from typer.testing import CliRunner

from snapline.cli import app


def lessons(*arguments):
    return CliRunner().invoke(app, ["lessons", *map(str, arguments)])


def test_list_names_one_lesson_a_line_even_without_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "marimo", None)
    assert lessons("--list").stdout == "overfitting\nby-hand\nlearning\npredictors\n"


def test_a_missing_extra_gets_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "marimo", None)
    result = lessons()
    assert result.exit_code == 2
    assert 'pip install ".[lessons]"' in result.stderr


@pytest.mark.parametrize("name", ["0", "5", "overfit", "../by-hand"])
def test_an_unknown_lesson_gets_the_names(name):
    result = lessons(name)
    assert result.exit_code == 2 and "overfitting, by-hand" in result.stderr


def test_a_port_in_use_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = lessons("--port", port, "--no-browser")
    assert result.exit_code == 2 and f"port {port}" in result.stderr


@pytest.mark.parametrize(("flags", "suffix"), [([], "py"), (["--ipynb"], "ipynb")])
def test_a_copy_never_replaces_a_learners_work(tmp_path, flags, suffix):
    folder = tmp_path / "my course"
    mine = folder / f"lesson_2_by_hand.{suffix}"
    assert lessons("By_Hand", "--copy", folder, *flags).stdout == f"{mine}\n"
    mine.write_text("my work")
    result = lessons("--copy", folder, *flags)
    assert result.exit_code == 0 and f"Kept `{mine}`" in result.stderr
    assert mine.read_text() == "my work"
    assert len(result.stdout.splitlines()) == 3 == len(list(folder.iterdir())) - 1


def test_a_file_is_no_place_for_copies(tmp_path):
    (tmp_path / "notes").write_text("mine")
    result = lessons("--copy", tmp_path / "notes")
    assert result.exit_code == 2 and "is a file" in result.stderr
