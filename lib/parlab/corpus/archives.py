"""A zip file, as the folder or the one file that it holds."""

import lzma
import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from parlab.corpus import files
from parlab.corpus.documents import is_stray
from parlab.corpus.files import CorpusError


@contextmanager
def unpacked(path: Path) -> Iterator[Path]:
    """Unpack a zip file into a temporary folder. Errors in reading from there name the place within the zip file."""
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        _extract(path, folder)
        members = [each for each in folder.rglob("*") if each.is_file()]
        members = [each for each in members if not any(map(is_stray, each.relative_to(folder).parts))]
        try:
            yield members[0] if len(members) == 1 else folder
        except CorpusError as error:
            raise CorpusError(str(error.source).replace(temporary, str(path)), error.cause, error.line) from None


def _extract(path: Path, folder: Path) -> None:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [member for member in archive.infolist() if not member.is_dir()]
            if sum(member.file_size for member in members) > files.MAX_TEXT_BYTES:
                raise CorpusError(path, f"a zip file may hold up to {files.MAX_TEXT_BYTES / 2**30:g} GiB. Unpack it")
            if any(member.flag_bits & 1 for member in members):
                raise CorpusError(path, "the zip file has a password. Unpack it, and load its folder")
            # `extract` keeps every name inside the folder, and makes no links.
            written = {os.stat(archive.extract(member, folder)).st_ino for member in members}
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, NotImplementedError, OSError) as error:
        raise CorpusError(path, f"the zip file cannot be unpacked ({error}). Is its upload complete?") from None
    if len(written) < len(members):
        raise CorpusError(path, "the zip file holds two files of one name. Rename one of them")
