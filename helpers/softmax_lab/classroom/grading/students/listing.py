"""Lists the files in a folder or a zip, and in the zips that these hold. No member is unpacked under its name."""

import io
import lzma
import os
import re
import shutil
import tempfile
import unicodedata
import weakref
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import IO

from ..journal import JOURNAL_NAME
from ..marks import GradingError
from . import zip_names

LARGEST_FILE = 64 * 2**20
LARGEST_INNER_ARCHIVE = 4 * 2**30  # a clone may come with its .venv
DEEPEST_ARCHIVE = 3
CODE_SUFFIX = re.compile(r"\.(ipynb|py)( ?\(\d+\))?(\.(txt|json|ipynb|py))?$", re.IGNORECASE)
_LITTER = re.compile(r"\..*|__MACOSX|__pycache__|venv|site-packages|Thumbs\.db|desktop\.ini", re.DOTALL)
_READ_ERRORS = (OSError, EOFError, RuntimeError, ValueError, zipfile.BadZipFile, zlib.error, lzma.LZMAError)

Parts = tuple[str, ...]


class Unreadable(Exception):
    """The message says why, and reads well after the file's name."""


@dataclass(frozen=True)
class File:
    parts: Parts
    open: Callable[[], IO[bytes]]

    @property
    def name(self) -> str:
        return "/".join(self.parts)

    @property
    def is_code(self) -> bool:
        return bool(CODE_SUFFIX.search(self.parts[-1]))

    @property
    def is_archive(self) -> bool:
        return self.parts[-1].lower().endswith(".zip")

    def read(self) -> bytes:
        try:
            with self.open() as stream:
                content = stream.read(LARGEST_FILE + 1)
        except _READ_ERRORS as error:
            raise Unreadable(f"cannot be read ({getattr(error, 'strerror', None) or error})") from None
        if len(content) > LARGEST_FILE:
            raise Unreadable(f"is larger than {LARGEST_FILE // 2**20} MiB")
        return content


class Listing:
    """`encoding` is that of the names which declare none."""

    def __init__(self, source: Path, encoding: str | None = None) -> None:
        self._encoding = encoding
        self.assumed: dict[str, str] = {}  # the encoding taken for each name that declared none
        self.remarks: list[str] = []
        self.files = sorted(self._files_of(source), key=lambda file: file.parts)

    def _files_of(self, source: Path) -> Iterator[File]:
        if source.is_dir():
            yield from self._in_folder(source, ())
        elif not source.exists():
            raise GradingError(f"There is no folder or zip named {source}.")
        elif CODE_SUFFIX.search(source.name):
            yield File((printable(source.name),), partial(_open, source))
        else:
            try:
                yield from self._in_archive(File((), lambda: source.open("rb")), 1)
            except _READ_ERRORS as error:
                raise GradingError(f"{source} is neither a folder nor a readable zip: {error}.") from None

    def _in_folder(self, folder: Path, parts: Parts) -> Iterator[File]:
        try:
            entries = [entry for entry in folder.iterdir() if not _LITTER.fullmatch(entry.name)]
        except OSError:
            entries = []
        if parts and not entries:  # a student who handed in nothing still gets a row
            yield File((*parts, "(nothing)"), io.BytesIO)
        # `unzip` leaves a name's bytes as they were, and Python shows those that are no text as surrogates.
        raw = {
            entry: os.fsencode(entry.name) for entry in entries if re.search("[\udc80-\udcff]", entry.name)
        }
        decoded = dict(zip(raw, self._decoded(list(raw.values()), windows=True), strict=True))
        for entry in entries:
            path = (*parts, printable(decoded.get(entry, entry.name)))
            if entry.is_symlink() or not entry.is_dir():
                yield from self._expanded(File(path, partial(_open, entry)), 0)
            elif not os.path.exists(entry / JOURNAL_NAME):  # an earlier run's report is no student
                yield from self._in_folder(entry, path)

    def _expanded(self, file: File, depth: int) -> list[File]:
        """An archive's members. One that cannot be opened stays as it is, and is reported to its owner."""
        if file.is_archive and depth < DEEPEST_ARCHIVE:
            try:
                return list(self._in_archive(file, depth + 1)) or [file]
            except _READ_ERRORS as error:
                self.remarks.append(f"{file.name} could not be opened: {error}.")
        return [file]

    def _in_archive(self, container: File, depth: int) -> Iterator[File]:
        members = _archive(container).infolist()
        names = {member: zip_names.declared_name(member) for member in members}
        undeclared = [member for member in members if names[member] is None]
        raw = [zip_names.raw_name(member) for member in undeclared]
        windows = all(map(zip_names.is_from_windows, undeclared))
        names.update(zip(undeclared, self._decoded(raw, windows), strict=True))
        for member, name in names.items():
            if not name or name.endswith(("/", "\\")):
                continue
            if (path := _split(name)) and not any(map(_LITTER.fullmatch, path)):
                file = File((*container.parts, *path), partial(_open_member, container, member))
                if file.is_archive and member.file_size > LARGEST_INNER_ARCHIVE:
                    self.remarks.append(
                        f"{file.name} was not opened, being over {LARGEST_INNER_ARCHIVE // 2**30} GiB and inside "
                        "another zip. Unpack the outer zip, and grade the folder."
                    )
                    yield file
                else:
                    yield from self._expanded(file, depth)

    def _decoded(self, raw: list[bytes], windows: bool) -> list[str]:
        if not raw:
            return []
        encoding = self._encoding or zip_names.likely_encoding(raw, windows)
        names = [name.decode(encoding, "surrogateescape") for name in raw]
        if not self._encoding:
            self.assumed |= {part: encoding for name in names for part in _split(name) if not part.isascii()}
        return names


def printable(name: str) -> str:
    """One spelling of each accent (macOS splits them). What cannot be shown is numbered, so names stay apart."""
    unprintable = r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]"
    return re.sub(unprintable, lambda found: f"%{ord(found[0]):02x}", unicodedata.normalize("NFC", name))


def _split(name: str) -> list[str]:
    return [printable(part) for part in re.split(r"[/\\]", name) if part not in ("", ".", "..")]


def _open(path: Path) -> IO[bytes]:
    # A link could lead to the solutions or to a classmate's file, and reading a pipe never ends.
    if path.is_symlink() or not path.is_file():
        raise OSError("it is a link, or not a plain file or readable folder")
    return path.open("rb")


@lru_cache(maxsize=2 * DEEPEST_ARCHIVE)
def _archive(container: File) -> zipfile.ZipFile:
    """Only the last few stay open, so that a class of zips holds neither memory nor file handles."""
    stream = container.open()
    try:
        if isinstance(stream, zipfile.ZipExtFile):  # in which each step back would decompress it all again
            with stream as packed:
                stream = tempfile.TemporaryFile()  # noqa: SIM115
                shutil.copyfileobj(packed, stream)
        archive = zipfile.ZipFile(stream)
    except BaseException:
        stream.close()
        raise
    weakref.finalize(archive, stream.close)
    return archive


def _open_member(container: File, member: zipfile.ZipInfo) -> IO[bytes]:
    return _archive(container).open(member)
