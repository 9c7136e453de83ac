"""DICOM files for tests."""

import numpy as np
from pydicom import Dataset, uid
from pydicom.dataset import FileMetaDataset

PHOTOGRAPH = uid.OphthalmicPhotography8BitImageStorage
TOMOGRAPHY = uid.OphthalmicTomographyImageStorage
ULTRASOUND = uid.UltrasoundMultiFrameImageStorage


def item(**elements):
    dataset = Dataset()
    for keyword, value in elements.items():
        setattr(dataset, keyword, value)
    return dataset


def write_dicom(path, frames, sop_class=PHOTOGRAPH, *, bits=8, photometric=None, **elements):
    """`frames` is a list of grey or RGB arrays."""
    dataset = item(SOPClassUID=sop_class, SOPInstanceUID=uid.generate_uid())
    dataset.file_meta = FileMetaDataset()
    pixels = np.stack(frames) if len(frames) > 1 else frames[0]
    dataset.set_pixel_data(pixels, photometric or ("RGB" if frames[0].ndim == 3 else "MONOCHROME2"), bits)
    dataset.update(item(**elements))
    dataset.save_as(path, enforce_file_format=True)
    return path
