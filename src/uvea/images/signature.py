"""What a file is, from its first bytes."""

from pathlib import Path

SIGNATURE_BYTES = 132
_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".dcm", ".dicom"})


def file_kind(head: bytes) -> str | None:
    """JPEG, PNG, TIFF, BMP, DICOM or None."""
    if head[128:132] == b"DICM":  # first, because its preamble may be a TIFF header
        return "DICOM"
    if head.startswith(b"\xff\xd8\xff"):
        return "JPEG"
    if head.startswith(b"\x89PNG"):
        return "PNG"
    if head.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "TIFF"
    if head.startswith(b"BM") and head[15:18] == b"\0\0\0":  # a small header size, unlike "BMI,age"
        return "BMP"
    # A data set without a preamble starts with an early element of group 2 or 8, in either byte order.
    if (head[:2] in (b"\2\0", b"\x08\0") and head[3:4] == b"\0") or head.startswith(b"\0\x08\0"):
        return "DICOM"
    return None


def is_named_as_image(file: str) -> bool:
    name = Path(file)
    # macOS leaves `._photo.jpg` beside `photo.jpg` on foreign disks.
    return name.suffix.lower() in _SUFFIXES and not name.name.startswith("._")


def looks_like_image(file: str) -> bool:
    """Whether a file is meant as an image, even a damaged one."""
    if is_named_as_image(file):
        return True
    try:
        if not Path(file).is_file():
            return False
        with Path(file).open("rb") as stream:
            return file_kind(stream.read(SIGNATURE_BYTES)) is not None
    except OSError:
        return False
