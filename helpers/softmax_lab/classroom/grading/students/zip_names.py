"""The names of a zip's members, which the format lets a sender write in an encoding that it does not name."""

import struct
import zipfile
import zlib

import charset_normalizer

_UTF8_FLAG = 0x800
_UNICODE_PATH_FIELD = 0x7075
_WINDOWS_SYSTEMS = (0, 10, 11, 14)  # FAT, NTFS under both of its numbers, VFAT
# Windows writes its code page, so there UTF-8 is no candidate: many GBK names are valid UTF-8 by chance.
_ON_WINDOWS = ["gbk", "cp850"]
_ELSEWHERE = ["utf_8", "gbk", "cp850"]


def declared_name(member: zipfile.ZipInfo) -> str | None:
    """None where the zip leaves the encoding open."""
    if member.flag_bits & _UTF8_FLAG:
        return member.orig_filename
    # The Info-ZIP field, which zipfile reads only from Python 3.12. Its checksum tells whether it is stale.
    current = struct.pack("<BL", 1, zlib.crc32(raw_name(member)))
    extra = member.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        body, extra = extra[4 : 4 + size], extra[4 + size :]
        if kind == _UNICODE_PATH_FIELD and body.startswith(current) and size > len(current):
            return body[len(current) :].decode("utf-8", "surrogateescape")
    return member.orig_filename if member.orig_filename.isascii() else None


def raw_name(member: zipfile.ZipInfo) -> bytes:
    return member.orig_filename.encode("cp437")


def is_from_windows(member: zipfile.ZipInfo) -> bool:
    return member.create_system in _WINDOWS_SYSTEMS


def likely_encoding(names: list[bytes], windows: bool) -> str:
    """One for all the names, which one machine wrote."""
    candidates = _ON_WINDOWS if windows else _ELSEWHERE
    # Names are no prose, so no reading is refused for looking untidy.
    best = charset_normalizer.from_bytes(
        b"\n".join(names), cp_isolation=candidates, threshold=99, preemptive_behaviour=False
    ).best()
    assert best is not None  # cp850 reads any bytes
    return best.encoding
