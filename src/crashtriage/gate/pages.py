"""The check that a library can be mapped on a device whose pages are larger than 4 KB."""

import re

from crashtriage.binaries.files import BinaryFile
from crashtriage.binaries.image import Image
from crashtriage.errors import CrashtriageError
from crashtriage.model.audits import Problem

_SIZES = (4096, 16384, 65536)


def page_size_named(text: str) -> int:
    """For what --page-size takes."""
    found = re.fullmatch(r"(?i)(?P<number>\d{1,6}) ?(?P<kilo>k(?:i?b)?)?", text.strip())
    size = int(found["number"]) * (1024 if found["kilo"] else 1) if found else None
    if size is None or size not in _SIZES:
        raise CrashtriageError(f"{text!r} is no page size; give 4k, 16k or 64k")
    return size


def check_pages(file: BinaryFile, image: Image, page_size: int) -> list[Problem]:
    """Devices with large pages run no 32-bit code, so those libraries pass."""
    if image.word_size < 8:
        return []
    texts, pages = [], f"{page_size // 1024} KB"
    alignment = min(segment.alignment for segment in image.segments)
    if alignment < page_size or any((segment.address - segment.offset) % page_size for segment in image.segments):
        found = f"aligned to {alignment / 1024:g} KB" if alignment < page_size else "not at whole pages of the file"
        texts.append(
            f"its segments are {found}, so it cannot be loaded with pages of {pages}. "
            f"Link it with -Wl,-z,max-page-size={page_size}"
        )
    is_mapped_from_apk = (file.archive_name or "").lower().endswith(".apk") and "!lib/" in file.label
    if is_mapped_from_apk and file.stored_range and file.stored_range.start % page_size:
        texts.append(
            f"it is stored uncompressed at offset {file.stored_range.start:#x} of the APK, which is no multiple of "
            f"{pages}. Run zipalign -P {page_size // 1024} 4 before signing, "
            "or use Android Gradle Plugin 8.5.1 or later"
        )
    return [Problem("page-size", text) for text in texts]
