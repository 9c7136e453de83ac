"""Results as DICOM objects for a PACS. Needs the `dicom` extra."""

from uvea.export.dicom.files import Findings, dicom_files

__all__ = ["Findings", "dicom_files"]
