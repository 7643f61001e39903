"""Checking the paths that a user gives, and writing files atomically."""

import os
import secrets
from contextlib import suppress
from pathlib import Path


def check_file_path(path: str | os.PathLike[str]) -> Path:
    """Check that a file can be written, and return its path with links resolved."""
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"path must be a string or a Path; got {path!r}.")
    target = Path(path).expanduser().resolve()
    cannot = f"Cannot write {os.fspath(path)!r}"
    if not target.parent.is_dir():
        raise FileNotFoundError(f"{cannot}: its folder does not exist.")
    if target.is_dir():
        raise IsADirectoryError(f"{cannot}: it is a folder, not a file.")
    if target.exists() and not target.is_file():
        raise OSError(f"{cannot}: it is not an ordinary file.")
    # Check the mode too: an atomic replacement ignores it, and `os.access` is always true for root.
    if target.exists() and not (os.access(target, os.W_OK) and target.stat().st_mode & 0o222):
        raise PermissionError(f"{cannot}: it is read-only. Save under another name.")
    return target


def check_report_path(path: str | os.PathLike[str]) -> Path:
    """Check that a path is suitable for an HTML report."""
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
    """Write an HTML report atomically."""
    check_report_path(path)
    return write_file(path, text.encode(errors="replace"))


def write_file(path: str | os.PathLike[str], content: bytes) -> Path:
    """Write a file atomically: if writing fails, any existing file is left unchanged."""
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
    except OSError as error:  # The original message names the temporary file.
        message = f"Cannot write {os.fspath(path)!r}: {error.strerror or error}."
        raise OSError(error.errno, message) from None
    finally:
        with suppress(OSError):
            draft.unlink()
    return target
