"""Checking the paths that a user gives, and writing files without losing what was there."""

import os
import secrets
from contextlib import suppress
from pathlib import Path


def check_file_path(path: str | os.PathLike[str]) -> Path:
    """The file that would be written, with links followed."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a Path; got {path!r}.")
    target = Path(path).expanduser().resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {os.fspath(path)!r}: its folder does not exist.")
    if target.is_dir():
        raise IsADirectoryError(f"Cannot write {os.fspath(path)!r}: it is a folder, not a file.")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {os.fspath(path)!r}: it is not an ordinary file.")
    # Replacing a file needs no permission on it, and an administrator has them all.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise PermissionError(
            f"Cannot write {os.fspath(path)!r}: it is read-only. Save under another name."
        )
    return target


def check_report_path(path: str | os.PathLike[str]) -> Path:
    target = check_file_path(path)
    if target.suffix.lower() in (".pdf", ".png", ".docx", ".md", ".json", ".ipynb"):
        raise ValueError(f"A report is HTML, so path should end in .html; got {os.fspath(path)!r}.")
    if target.exists() and target.suffix.lower() not in (".html", ".htm", ".xhtml"):
        raise ValueError(
            f"A report is HTML, so path should end in .html; got {target.name!r}, which exists "
            "and is left as it is."
        )
    return target


def write_whole(path: str | os.PathLike[str], text: str) -> Path:
    check_report_path(path)
    return write_file(path, text.encode(errors="replace"))


def write_file(path: str | os.PathLike[str], content: bytes) -> Path:
    """Write all of it, or else leave whatever is there untouched. Every file is written by this."""
    target = check_file_path(path)
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if target.is_file():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)
    except OSError as error:  # its own message names the draft, which the user does not know
        message = f"Cannot write {os.fspath(path)!r}: {error.strerror or error}."
        raise OSError(error.errno, message) from None
    finally:
        with suppress(OSError):
            draft.unlink()
    return target
