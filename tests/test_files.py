import errno
import os

import pytest

from snapline.files import atomic_write


def test_the_old_content_stays_until_the_block_ends(tmp_path):
    path = tmp_path / "table.csv.gz"
    path.write_text("old")
    with atomic_write(path) as draft:
        draft.write_text("new")
        assert draft.suffixes == [".csv", ".gz"]
        assert path.read_text() == "old"
    assert path.read_text() == "new"
    assert list(tmp_path.iterdir()) == [path]


def test_an_interrupted_write_loses_nothing_and_leaves_nothing(tmp_path):
    path = tmp_path / "model.json"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as draft:
        draft.write_text("half")
        raise KeyboardInterrupt
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_links_and_permissions_are_kept(tmp_path):
    path, link = tmp_path / "private.json", tmp_path / "link.json"
    path.touch(mode=0o600)
    link.symlink_to(path)
    with atomic_write(link) as draft:
        draft.write_text("new")
    assert link.is_symlink()
    assert path.read_text() == "new"
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_pipe_is_written_directly(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    with atomic_write(pipe) as draft:
        assert draft == pipe
    assert pipe.is_fifo()


@pytest.mark.parametrize(
    ("name", "error"), [("absent/out.csv", FileNotFoundError), ("", IsADirectoryError)]
)
def test_errors_name_the_path_that_was_asked_for(tmp_path, name, error):
    with pytest.raises(error) as caught, atomic_write(tmp_path / name):
        pass
    assert f"`{tmp_path / name}`" in str(caught.value)


def test_a_full_disk_names_the_file_and_not_its_drafts(tmp_path):
    path = tmp_path / "model.json"
    with (
        pytest.raises(OSError) as caught,
        atomic_write(path) as draft,
        atomic_write(draft),
    ):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert str(caught.value) == f"Cannot write `{path}`: No space left on device."
    assert not os.listdir(tmp_path)


def test_a_file_that_another_program_holds_open(tmp_path, monkeypatch):
    def refuse(draft, target):  # as Windows does
        raise PermissionError(errno.EACCES, "Access is denied", str(draft))

    monkeypatch.setattr(os, "replace", refuse)
    message = r"out.csv`: Access is denied. If it is open in another program"
    with pytest.raises(OSError, match=message), atomic_write(tmp_path / "out.csv"):
        pass
