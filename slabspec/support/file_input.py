"""File input: size limit, decompression and decoding."""

import io
import mmap
import sys
import zipfile
from compression import bz2, gzip, lzma, zlib, zstd
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from bs4.dammit import UnicodeDammit

from slabspec.errors import InputError

MAX_FILE_BYTES = 2 * 10**9
DEFAULT_ENCODINGS = ["utf-8", "cp1252", "latin-1"]  # for text without a byte-order mark

type FileBytes = bytes | mmap.mmap


@dataclass(frozen=True)
class DecodedFile:
    """The text of a file, as UTF-8 without a byte-order mark. A large table is parsed without building a string."""

    utf8: FileBytes
    path: Path

    @cached_property
    def contents(self) -> str:
        """The text as a string."""
        return str(self.utf8, "utf-8")


def read_bytes(path: Path) -> FileBytes:
    """Read a non-empty file of at most `MAX_FILE_BYTES` after decompression. The path "-" is standard input."""
    buffer = io.BytesIO()
    try:
        with nullcontext(sys.stdin.buffer) if str(path) == "-" else _open_decompressed(path) as file:
            if type(file) is io.BufferedReader and str(path) != "-" and path.stat().st_size:  # mapping avoids a copy
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            while buffer.write(file.read(2**24)):
                check_file_size(buffer.tell(), path.name)
    except (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zstd.ZstdError, zipfile.BadZipFile) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"Cannot read {str(path)!r}: {reason}. Check the path, and that the file is intact.") from None
    if not buffer.tell():
        raise InputError(f"{'Standard input' if str(path) == '-' else path.name} is empty.")
    return buffer.getvalue()


def check_file_size(byte_count: int, name: str) -> None:
    """Reject a file whose size exceeds `MAX_FILE_BYTES`."""
    if byte_count > MAX_FILE_BYTES:
        raise InputError(f"{name} is over the file size limit, {MAX_FILE_BYTES / 1e9:g} GB uncompressed. Subset it.")


def decode_file(contents: Any, path: Path, encoding: str | None = None) -> DecodedFile:
    """Decode the `contents` of the file at `path`."""
    if not encoding and np.frombuffer(contents, np.int8).min() > 0:  # ASCII without NUL
        return DecodedFile(contents, path)
    decoded = UnicodeDammit(contents, [encoding] if encoding else [], user_encodings=DEFAULT_ENCODINGS)
    if (text := decoded.unicode_markup) is None or "\0" in text:
        raise InputError(f"{path.name} is not plain text. Export it as CSV or, if compressed, add its suffix (.gz).")
    return DecodedFile(decoded.markup if decoded.original_encoding == "utf-8" else text.encode(errors="replace"), path)


def _open_decompressed(path: Path) -> IO[bytes]:
    check_file_size(path.stat().st_size, path.name)
    if (suffix := path.suffix.lower()) != ".zip":
        return {".gz": gzip, ".bz2": bz2, ".xz": lzma, ".zst": zstd}.get(suffix, io).open(path, "rb")
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX/")]
        if len(members) != 1:
            raise InputError(f"{path.name} contains {len(members)} files, but must contain one. Extract the table.")
        return archive.open(members[0])
