"""What a file is, from its first bytes."""

SIGNATURE_BYTES = 132
IMAGE_SUFFIXES = frozenset({".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".dcm", ".dicom"})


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


def is_macos_sidecar(head: bytes) -> bool:
    """macOS leaves `._photo.jpg` beside `photo.jpg` on foreign disks."""
    return head.startswith(b"\0\5\x16\7")
