import errno
import os
import stat

import pytest

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.installing.changes import Change, apply_changes


@pytest.fixture
def config(home):
    path = home / "config.json"
    path.write_text("old")
    return path


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_each_backup_is_private_and_none_is_overwritten(config):
    apply_changes([Change(config, "second", back_up=True)])
    apply_changes([Change(config, "third", back_up=True)])

    backups = sorted(config.parent.glob("*.bak"))
    assert [(path.read_text(), mode(path)) for path in backups] == [("old", 0o600), ("second", 0o600)]


def test_permissions_and_a_symlink_stay(config, home):
    config.chmod(0o640)
    link = home / "link.json"
    link.symlink_to(config.name)

    apply_changes([Change(link, "new")])

    assert (link.is_symlink(), config.read_text(), mode(config)) == (True, "new", 0o640)


@pytest.mark.skipif(os.name == "nt" or os.geteuid() != 0, reason="only root can give a file away")
def test_the_owner_stays_under_sudo(config):
    os.chown(config, 1234, 5678)

    apply_changes([Change(config, "new")])

    assert (config.stat().st_uid, config.stat().st_gid) == (1234, 5678)


def test_a_full_disk_at_the_second_file_leaves_the_first_as_it_was(config, home, monkeypatch):
    room = [None]

    def fsync(descriptor):
        if not room:
            raise OSError(errno.ENOSPC, "No space left on device")
        room.pop()

    monkeypatch.setattr(os, "fsync", fsync)

    with pytest.raises(InputError, match="No space left"):
        apply_changes([Change(config, "new", back_up=True), Change(home / "other", "new")])

    assert {path.name: path.read_text() for path in home.iterdir()} == {"config.json": "old"}


def test_a_read_only_file_is_not_replaced(config):
    config.chmod(0o444)

    with pytest.raises(InputError, match="read-only"):
        apply_changes([Change(config, "new")])

    assert config.read_text() == "old"


def test_a_file_that_changed_since_it_was_read_is_not_overwritten(config):
    with pytest.raises(InputError, match="Another program"):
        apply_changes([Change(config, "new", based_on=b"older")])

    assert config.read_text() == "old"


@pytest.mark.parametrize(("leftover", "stays"), [("plugin.pyc", False), ("users_notes.md", True)])
def test_our_folder_goes_with_its_last_file(home, leftover, stays):
    folder = home / "plugin"
    apply_changes([Change(folder / "a" / "ours.js", ""), Change(folder / "b" / leftover, "")])

    apply_changes([Change(folder / "a" / "ours.js", None, folder=folder)])

    assert folder.exists() == stays
