"""The JSON files in what a person has: a plain file, a `.zst`, or an export's `.zip` or folder."""

import re
import sys
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, cast

from hermes_mcp.errors import InputError
from hermes_mcp.hosts.logs.sizes import Sizes

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

Files = Iterable[tuple[str, IO[bytes]]]
"""Open files, each with its name for messages."""

PACKED_ENDINGS = (".zst", ".zip")
_EXPORTED = re.compile(r"(?:.*/)?conversations(?:-\d+)?\.json")
_NO_EXPORT = "it holds no conversations.json or conversations-000.json, as a data export does"


@contextmanager
def unpack(source: Path | IO[bytes], name: str, sizes: Sizes) -> Iterator[Files]:
    """Open the files in a source. What goes wrong while they are read becomes an `InputError` too."""
    try:
        with ExitStack() as stack:
            yield _open_path(source, name, sizes, stack) if isinstance(source, Path) else [(name, source)]
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror or error}.") from None
    except (EOFError, zstd.ZstdError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"Cannot unpack {name}, which is damaged or incomplete: {error}.") from None


def _open_path(path: Path, name: str, sizes: Sizes, stack: ExitStack) -> Files:
    if "\0" in str(path):
        raise InputError(f"{name!r} is not a possible path.")
    if path.is_dir():
        return _open_folder(path, name, sizes)
    if path.suffix == ".zip":
        return _open_archive(stack.enter_context(zipfile.ZipFile(path)), name, sizes)
    sizes.check_file(path.stat().st_size)
    stream = cast(IO[bytes], zstd.open(path)) if path.suffix == ".zst" else path.open("rb")
    return [(name, stack.enter_context(stream))]


def _open_folder(folder: Path, name: str, sizes: Sizes) -> Files:
    paths = sorted(path for path in folder.iterdir() if _EXPORTED.fullmatch(path.name))
    if not paths:
        raise InputError(f"Cannot read the folder {name}: {_NO_EXPORT}.")
    sizes.check_file(sum(path.stat().st_size for path in paths))
    for path in paths:
        with path.open("rb") as stream:
            yield str(path), stream


def _open_archive(archive: zipfile.ZipFile, name: str, sizes: Sizes) -> Files:
    members = [archive.getinfo(member) for member in sorted(filter(_EXPORTED.fullmatch, archive.namelist()))]
    if not members:
        has_zips = any(member.endswith(".zip") for member in archive.namelist())
        advice = " Unpack it, and give the zip file in it that has the conversations." if has_zips else ""
        raise InputError(f"Cannot read {name}: {_NO_EXPORT}.{advice}")
    sizes.check_file(sum(member.file_size for member in members))
    for member in members:
        # zipfile unpacks the other methods without a bound on memory.
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise InputError(f"Cannot read {name}: it is not compressed with Deflate. Unpack it first.")
        try:
            stream = archive.open(member)
        except RuntimeError:
            raise InputError(f"Cannot read {name}: it is encrypted. Unpack it first.") from None
        with stream:
            yield f"{member.filename} in {name}", stream
