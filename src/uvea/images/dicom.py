"""DICOM files: the header once, then the pixels a frame at a time."""

import os
import struct
import zlib
from dataclasses import replace
from io import BytesIO
from typing import BinaryIO, cast

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.encaps import get_frame
from pydicom.filereader import read_dataset
from pydicom.pixels import apply_color_lut, as_pixel_options, get_decoder
from pydicom.pixels.utils import get_expected_length

from uvea.images import dicom_header as header
from uvea.images.errors import DAMAGED, MAX_DEFLATED_BYTES, NO_IMAGE, ImageError, check_size
from uvea.images.image import EyeImage, Modality
from uvea.images.picture import PictureFile
from uvea.images.pixels import to_rgb8

# Named, so that the pixels do not depend on which other decoders happen to be installed.
_PLUGINS = {
    uid.JPEGBaseline8Bit: "pillow",
    uid.JPEGExtended12Bit: "pillow",
    uid.JPEGLossless: "gdcm",
    uid.JPEGLosslessSV1: "gdcm",
    uid.JPEGLSLossless: "gdcm",
    uid.JPEGLSNearLossless: "gdcm",
    uid.JPEG2000Lossless: "gdcm",
    uid.JPEG2000: "gdcm",
    uid.RLELossless: "pydicom",
}
_BYTE_ORDER_BY_PIXEL_TAG = {b"\xe0\x7f\x10\x00": "<", b"\x7f\xe0\x00\x10": ">"}
_UNDEFINED_LENGTH = 0xFFFFFFFF
_END_OF_FRAGMENTS = b"\xfe\xff\xdd\xe0"


class DicomFile:
    def __init__(self, file: str, stream: BinaryIO) -> None:
        self._file = file
        self.dataset = dataset = _read_header(file, stream)
        self._stream = cast(BinaryIO, dataset.buffer or stream)  # a deflated file has been unpacked
        self.frames = max(int(dataset.get("NumberOfFrames") or 1), 1)
        check_size(file, dataset.Columns, dataset.Rows, self.frames)
        if dataset.get("SamplesPerPixel", 1) not in (1, 3):
            raise ImageError(file, "DICOM pixels that are neither grey nor three colours are not supported")
        self._find_pixels()

    def read(self, frame: int, min_side_px: int | None, modality: Modality | None) -> EyeImage:
        dataset = self.dataset
        if modality is None:
            if content := header.other_content(dataset):
                reason = f"{content}, by its DICOM header; if that is wrong, say what it is with --modality"
                raise ImageError(self._file, reason, "skipped")
            modality = header.modality(dataset)
        eye, eye_note = header.eye(dataset, frame)
        scale = header.scale(dataset, frame)
        return replace(
            self._picture(frame, min_side_px),
            frame=frame,
            modality=modality,
            eye=eye,
            spacing_mm=scale.spacing_mm,
            refraction=header.refraction(dataset),
            clock_hour=header.clock_hour(dataset, frame),
            scan_box_px=scale.box_px,
            note=f"{eye_note} {scale.note}".strip(),
            record_number=header.record_number(dataset),
        )

    def _find_pixels(self) -> None:
        """Note where the pixels start and how they are stored, and check that they are all there."""
        stream, dataset = self._stream, self.dataset
        order = _BYTE_ORDER_BY_PIXEL_TAG.get(stream.read(4))
        if order is None:
            raise ImageError(self._file, DAMAGED)
        word = stream.read(4)
        explicit = word in (b"OB\0\0", b"OW\0\0", b"UN\0\0")
        self._vr = word[:2].decode() if explicit else "OW"
        (length,) = struct.unpack(order + "I", stream.read(4) if explicit else word)
        self._start = stream.tell()
        if length == _UNDEFINED_LENGTH:
            self._syntax = dataset.file_meta.get("TransferSyntaxUID")
            while (item := stream.read(8))[:4] != _END_OF_FRAGMENTS:
                stream.seek(struct.unpack("<I", item[4:])[0], os.SEEK_CUR)  # raises past the end
        else:
            self._syntax = uid.ExplicitVRLittleEndian if order == "<" else uid.ExplicitVRBigEndian
            stream.seek(0, os.SEEK_END)
            if min(length, stream.tell() - self._start) < get_expected_length(dataset):
                raise ImageError(self._file, DAMAGED)

    def _picture(self, frame: int, min_side_px: int | None) -> EyeImage:
        dataset = self.dataset
        size_px = dataset.Columns, dataset.Rows
        self._stream.seek(self._start)
        if self._syntax != uid.JPEGBaseline8Bit or not dataset.PhotometricInterpretation.startswith("YBR"):
            return EyeImage(pixels=self._decode(frame), size_px=size_px, file=self._file)
        # What most fundus cameras write is an ordinary JPEG, and is read as quickly and strictly as one.
        jpeg = BytesIO(get_frame(self._stream, frame, number_of_frames=self.frames))
        image = PictureFile(self._file, jpeg, "JPEG", obey_exif=False).read(0, min_side_px, None)
        if image.size_px != size_px:
            raise ImageError(self._file, DAMAGED)
        return image

    def _decode(self, frame: int) -> np.ndarray:
        dataset, syntax = self.dataset, self._syntax
        if syntax not in (*_PLUGINS, *uid.UncompressedTransferSyntaxes) or (
            syntax == uid.JPEGExtended12Bit and dataset.BitsStored > 8
        ):
            raise ImageError(self._file, "unsupported DICOM compression: export it uncompressed")
        options = as_pixel_options(dataset, pixel_keyword="PixelData", pixel_vr=self._vr)
        array, _ = get_decoder(syntax).as_array(
            self._stream, index=frame, decoding_plugin=_PLUGINS.get(syntax, ""), **options
        )
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            return to_rgb8(apply_color_lut(array, dataset))
        # The 16-bit classes must declare 16 bits even when the camera gave 12, so there the values decide.
        bits = dataset.BitsStored - dataset.PixelRepresentation
        pixels = to_rgb8(array, white=None if dataset.BitsStored >= 16 else 2**bits - 1)
        return 255 - pixels if dataset.PhotometricInterpretation == "MONOCHROME1" else pixels


def _read_header(file: str, stream: BinaryIO) -> pydicom.FileDataset:
    """The data set up to its pixels, where the stream is left. Raises for DICOM that is no image."""
    marked = stream.read(132).endswith(b"DICM")
    stream.seek(132 if marked else 0)
    meta = FileMetaDataset(read_dataset(stream, False, True, stop_when=lambda tag, *_: tag >> 16 != 2))
    if meta.get("MediaStorageSOPClassUID") == uid.MediaStorageDirectoryStorage:
        raise ImageError(file, "the index of a DICOM export, whose images have their own rows", "skipped")
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        _check_deflated_size(file, stream)
    stream.seek(0)
    dataset = pydicom.dcmread(stream, force=True, stop_before_pixels=True, defer_size="1 MB")
    if dataset.get("Rows") and dataset.get("Columns"):
        return dataset
    raise _without_pixels(file, dataset, marked)


def _without_pixels(file: str, dataset: Dataset, marked: bool) -> ImageError:
    sop_class = header.sop_class(dataset)
    if sop_class == uid.EncapsulatedPDFStorage:
        return ImageError(file, "a PDF report, without pixels: export the images themselves", "skipped")
    if "Image Storage" in sop_class.name or (marked and "SOPInstanceUID" not in dataset):
        return ImageError(file, DAMAGED)
    return ImageError(file, "a DICOM object that holds no image" if sop_class else NO_IMAGE, "skipped")


def _check_deflated_size(file: str, stream: BinaryIO) -> None:
    inflater, size = zlib.decompressobj(-zlib.MAX_WBITS), 0
    while not inflater.eof and (packed := stream.read(1 << 14)):
        size += len(inflater.decompress(packed))
        if size > MAX_DEFLATED_BYTES:
            limit = f"{MAX_DEFLATED_BYTES >> 20} MB"
            raise ImageError(file, f"deflated DICOM is past the limit of {limit}: export it uncompressed")
