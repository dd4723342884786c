"""DICOM files, written as scanners write them. The identifiers are invented."""

import io

import numpy as np
from PIL import Image
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate


def dicom_dataset(pixels, photometric="MONOCHROME2", bits=None, regions=(), **tags):
    """`pixels` may have a leading axis of frames. A region is (left, top, last x, last y, type)."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.Modality = uid.UltrasoundImageStorage, "US"
    dataset.set_pixel_data(pixels, photometric, bits or 8 * pixels.itemsize)
    if regions:
        dataset.SequenceOfUltrasoundRegions = [_region(*each) for each in regions]
    for keyword, value in tags.items():
        setattr(dataset, keyword, value)
    return dataset


def _region(left, top, last_x, last_y, data_type=1):
    region = Dataset()
    region.RegionSpatialFormat, region.RegionDataType = (1 if data_type < 3 else 3), data_type
    region.RegionLocationMinX0, region.RegionLocationMinY0 = left, top
    region.RegionLocationMaxX1, region.RegionLocationMaxY1 = last_x, last_y
    return region


def file_bytes(dataset):
    file = io.BytesIO()
    dataset.save_as(file, enforce_file_format=True)
    return file.getvalue()


def dicom_bytes(pixels, photometric="MONOCHROME2", **options):
    return file_bytes(dicom_dataset(pixels, photometric, **options))


def jpeg_dicom_bytes(frames, syntax=uid.JPEGBaseline8Bit, **tags):
    """A clip of RGB frames, compressed as ultrasound scanners do."""
    dataset = dicom_dataset(np.stack(frames), "RGB", **tags)
    files = [io.BytesIO() for _ in frames]
    for frame, file in zip(frames, files, strict=True):
        Image.fromarray(frame).save(file, "JPEG", quality=98, subsampling="4:2:2")
    dataset.PhotometricInterpretation = "YBR_FULL_422"
    dataset.PixelData = encapsulate([file.getvalue() for file in files], has_bot=False)
    dataset["PixelData"].is_undefined_length = True
    dataset.file_meta.TransferSyntaxUID = syntax
    return file_bytes(dataset)
