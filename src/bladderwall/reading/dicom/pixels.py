"""A DICOM file's pixels: where each frame lies, and decoding it with the decoder that suits its transfer syntax."""

import os
import struct
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any, BinaryIO, TypeAlias

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image
from pydicom import uid
from pydicom.encaps import encapsulate
from pydicom.pixels.decoders.base import get_decoder

from bladderwall.errors import ScanError
from bladderwall.reading.dicom.child_decoder import decode_in_child
from bladderwall.reading.dicom.header import Header, integer, text
from bladderwall.reading.failures import MAX_FRAMES, check_pictures, decoding
from bladderwall.reading.video import check_held
from bladderwall.vocabulary import Cause

Samples: TypeAlias = NDArray[np.integer[Any]]

_LOSSY_JPEG = (uid.JPEGBaseline8Bit, uid.JPEGExtended12Bit)
_PLUGINS = {
    **dict.fromkeys(uid.UncompressedTransferSyntaxes, ""),
    **dict.fromkeys((*_LOSSY_JPEG, uid.JPEG2000Lossless, uid.JPEG2000), "pillow"),
    **dict.fromkeys((uid.JPEGLossless, uid.JPEGLosslessSV1, *uid.JPEGLSTransferSyntaxes), "gdcm"),
}
_JPEG_XL = "1.2.840.10008.1.2.4.11"
_COLOUR = ("RGB", "YBR_FULL", "YBR_FULL_422", "YBR_ICT", "YBR_RCT")
_ONE_SAMPLE = ("MONOCHROME1", "MONOCHROME2", "PALETTE COLOR")
_DARK = 64
_JPEG_FRAME_MARKERS = {*range(0xC0, 0xD0), 0xF7} - {0xC4, 0xC8, 0xCC}

Span: TypeAlias = tuple[int, int]
"""A start and a length, in bytes."""

_NO_PIXELS = "is truncated: it ends before its pixels; export or copy it again"
_UNDEFINED_LENGTH = 0xFFFFFFFF
_ITEM, _END_OF_ITEMS = b"\xfe\xff\x00\xe0", b"\xfe\xff\xdd\xe0"
_FRAME_STARTS = (b"\xff\xd8\xff", b"\xff\x4f\xff\x51", b"\0\0\0\x0cjP")


@dataclass(frozen=True)
class SampleFormat:
    """How a frame's samples are stored, under the names that pydicom's decoders take."""

    rows: int
    columns: int
    samples_per_pixel: int
    bits_allocated: int
    bits_stored: int
    pixel_representation: int
    planar_configuration: int
    photometric_interpretation: str
    pixel_vr: str


def check_supported(syntax: uid.UID, layout: SampleFormat) -> None:
    """Refuse, by name, what no decoder here can read."""
    way_out = "which is not supported: export it uncompressed"
    if syntax not in _PLUGINS and syntax != uid.RLELossless:
        raise ScanError(
            f"is compressed as {'JPEG XL' if syntax.startswith(_JPEG_XL) else syntax.name}, {way_out}",
            Cause.UNSUPPORTED,
        )
    if syntax in _LOSSY_JPEG and layout.bits_stored > 8:
        raise ScanError(f"is compressed as 12-bit lossy JPEG, {way_out}", Cause.UNSUPPORTED)
    kind, samples = layout.photometric_interpretation, layout.samples_per_pixel
    known = kind in {1: _ONE_SAMPLE, 3: _COLOUR}.get(samples, ())
    if not known or layout.bits_allocated not in (8, 16) or not 1 <= layout.bits_stored <= layout.bits_allocated:
        bits = f"{layout.bits_stored} bits in {layout.bits_allocated}"
        raise ScanError(
            f"has {kind} pixels of {samples} samples and {bits}, which are not supported", Cause.UNSUPPORTED
        )


def decode(data: bytes, syntax: uid.UID, layout: SampleFormat) -> Samples:
    """One frame as (rows, columns), or as (rows, columns, 3) in BGR order."""
    if syntax == uid.RLELossless:
        kind = layout.photometric_interpretation.removesuffix("_422")
        planar = replace(layout, planar_configuration=1, photometric_interpretation=kind)
        return decode(_unpack_runs(data, layout), uid.ExplicitVRLittleEndian, planar)
    if syntax.is_encapsulated:
        _check_stream(data, layout)
    # In a file that says RGB, the JPEG may lack the marker that would stop OpenCV from converting it again.
    if syntax in _LOSSY_JPEG and layout.photometric_interpretation != "RGB":
        mode = cv2.IMREAD_GRAYSCALE if layout.samples_per_pixel == 1 else cv2.IMREAD_COLOR
        picture = cv2.imdecode(np.frombuffer(data, np.uint8), mode | cv2.IMREAD_IGNORE_ORIENTATION)
        if picture is None:
            raise ScanError("is damaged: one of its JPEG frames cannot be decoded; export it again", Cause.DAMAGED)
        is_unconverted = picture.ndim == 3 and _is_luma_and_chroma(picture[..., ::-1], is_named_so=False)
        return _as_bgr(picture[..., ::-1], "RGB") if is_unconverted else np.asarray(picture)
    options = {**asdict(layout), "number_of_frames": 1, "pixel_keyword": "PixelData", "raw": True}
    source = encapsulate([data]) if syntax.is_encapsulated else data
    if _PLUGINS[syntax] == "gdcm":
        samples, kind = decode_in_child(source, syntax, options)
    else:
        decoder = get_decoder(syntax)
        with decoding():
            samples, found = decoder.as_array(source, decoding_plugin=_PLUGINS[syntax], **options)
        kind = str(found["photometric_interpretation"])
    samples = np.ascontiguousarray(samples, samples.dtype.newbyteorder("="))
    return samples if samples.ndim == 2 else _as_bgr(samples, kind)


def _as_bgr(samples: NDArray[Any], kind: str) -> Samples:
    """A program that converts or unpacks a file often leaves the name of its colours as it was."""
    if _is_luma_and_chroma(samples, is_named_so=kind.startswith("YBR_FULL")):
        return np.asarray(cv2.cvtColor(samples[..., [0, 2, 1]], cv2.COLOR_YCrCb2BGR))
    return np.asarray(cv2.cvtColor(samples, cv2.COLOR_RGB2BGR))


def _is_luma_and_chroma(samples: NDArray[Any], *, is_named_so: bool) -> bool:
    """By the picture's darkest part. Black is (0, 0, 0) in RGB, and (0, 128, 128) as luma and chroma."""
    first, *others = samples[::8, ::8].reshape(-1, 3).T.astype(np.float32)
    if samples.dtype != np.uint8 or first.min() > _DARK:
        return is_named_so
    others_at_black = np.median(np.array(others)[:, first <= first.min() + _DARK / 4], axis=1)
    if is_named_so:
        return bool(others_at_black.max() > _DARK)
    # A teal background has that colour too, but there the other two rise with the first.
    return bool(abs(others_at_black - 128).max() < _DARK / 4 and np.std(others, axis=1).max() <= first.std() / 2 + 1)


@decoding()
def _unpack_runs(data: bytes, layout: SampleFormat) -> bytes:
    """DICOM's RLE is PackBits on each plane of bytes. Pillow unpacks it in C, and never past the plane's size."""
    count, *starts = struct.unpack_from("<16I", data)
    depth, size = layout.bits_allocated // 8, (layout.rows * layout.columns, 1)
    if count != layout.samples_per_pixel * depth:
        raise ScanError("is damaged: its RLE pixels do not match its header; export it again", Cause.DAMAGED)
    planes = [
        Image.frombytes("L", size, data[start:end], "packbits", "L").tobytes()
        for start, end in pairwise([*starts[:count], len(data)])
    ]
    high_byte_first = np.frombuffer(b"".join(planes), np.uint8).reshape(layout.samples_per_pixel, depth, -1)
    return high_byte_first[:, ::-1].transpose(0, 2, 1).tobytes()


@decoding()
def _check_stream(data: bytes, layout: SampleFormat) -> None:
    """A decoder believes the size that the stream states, and pads a stream that ends early."""
    size = None
    if data.startswith(b"\xff\xd8"):
        position = 2
        while size is None and position + 9 <= len(data) and data[position] == 0xFF:
            marker, length, _, rows, columns = struct.unpack_from(">BHBHH", data, position + 1)
            size = (columns, rows) if marker in _JPEG_FRAME_MARKERS else None
            position += 1 if marker == 0xFF else 2 + length
    elif (position := data.find(b"\xff\x4f\xff\x51")) >= 0:
        right, bottom, left, top = struct.unpack_from(">4I", data, position + 8)
        size = (right - left, bottom - top)
    if size != (layout.columns, layout.rows):
        raise ScanError(
            f"is damaged: a frame is not of the {layout.columns} x {layout.rows} pixels in its header", Cause.DAMAGED
        )
    if data.rfind(b"\xff\xd9") < 0:
        raise ScanError("is truncated: a compressed frame breaks off; export it again", Cause.DAMAGED)


@dataclass(frozen=True, eq=False)
class Pixels:
    """The frames of one file."""

    header: Header
    layout: SampleFormat
    frames: list[list[Span]]

    def decode(self, index: int) -> Samples:
        """One frame's stored values, as grey, palette indices or BGR. Any thread may call this."""
        with self.header.open() as file:
            data = _read(file, self.frames[index])
        return decode(data, self.header.syntax, self.layout)


def locate_pixels(header: Header) -> Pixels:
    """Find the frames, and refuse a file that lacks any of them."""
    if header.pixels_at is None:
        raise ScanError(_NO_PIXELS, Cause.DAMAGED)
    dataset = header.dataset
    samples = integer(dataset, "SamplesPerPixel", 1)
    bits = integer(dataset, "BitsAllocated", 8)
    layout = SampleFormat(
        rows=integer(dataset, "Rows"),
        columns=integer(dataset, "Columns"),
        samples_per_pixel=samples,
        bits_allocated=bits,
        bits_stored=integer(dataset, "BitsStored", bits),
        pixel_representation=integer(dataset, "PixelRepresentation"),
        planar_configuration=integer(dataset, "PlanarConfiguration"),
        photometric_interpretation=text(dataset, "PhotometricInterpretation") or "MONOCHROME2",
        pixel_vr=header.pixels_vr or "OB",
    )
    count = integer(dataset, "NumberOfFrames") or 1
    check_pictures(layout.columns, layout.rows, count)
    check_supported(header.syntax, layout)
    with header.open() as file:
        size = file.seek(0, os.SEEK_END)
        if header.syntax.is_encapsulated != (header.pixels_length == _UNDEFINED_LENGTH):
            raise ScanError("is damaged: its pixels are not stored as its header says; export it again", Cause.DAMAGED)
        if header.syntax.is_encapsulated:
            frames = _gather(file, _fragments(file, header.pixels_at, size), count)
        else:
            length = layout.rows * layout.columns * samples * bits // 8
            if layout.photometric_interpretation == "YBR_FULL_422":
                if header.pixels_length < count * length:
                    length = length * 2 // 3
                else:  # a program that unpacked its JPEG frames left the header as it was
                    layout = replace(layout, photometric_interpretation="YBR_FULL")
            stored = min(header.pixels_length, size - header.pixels_at)
            step = _frame_step(file, (header.pixels_at, stored), length, count)
            frames = [[(header.pixels_at + index * step, length)] for index in range(min(count, stored // length))]
    if len(frames) < count:
        raise ScanError(
            f"is truncated: it holds {len(frames)} of its {count} frames; export or copy it again", Cause.DAMAGED
        )
    if len(frames) > count:
        raise ScanError(
            f"is damaged: it holds {len(frames)} frames, and its header says {count}; export it again", Cause.DAMAGED
        )
    return Pixels(header, layout, frames)


def embedded_video(header: Header) -> bytes:
    """The MPEG, H.264 or H.265 stream that stands in place of the pixels."""
    if header.pixels_at is None:
        raise ScanError(_NO_PIXELS, Cause.DAMAGED)
    with header.open() as file:
        spans = _fragments(file, header.pixels_at, file.seek(0, os.SEEK_END))
        check_held(sum(length for _, length in spans))
        return _read(file, spans)


def _read(file: BinaryIO, spans: list[Span]) -> bytes:
    parts = []
    for start, length in spans:
        file.seek(start)
        parts.append(file.read(length))
    return b"".join(parts)


def _frame_step(file: BinaryIO, pixels: Span, length: int, count: int) -> int:
    """From one uncompressed frame to the next. Spare bytes may pad each frame, or only follow the last.

    With a wrong step each frame is shifted against the one before it, so the step that changes them least is right.
    """
    start, stored = pixels
    if (spare := stored - count * length) <= 0 or count == 1:
        return length
    pairs = {0, (count - 2) // 2, count - 2}

    def change(step: int) -> float:
        before, after = (_read(file, [(start + (index + later) * step, length) for index in pairs]) for later in (0, 1))
        return float(cv2.norm(np.frombuffer(before, np.uint8), np.frombuffer(after, np.uint8), cv2.NORM_L1))

    paddings = sorted(padding for padding in {0, spare // count, spare // (count - 1)} if padding < length)
    return min((length + padding for padding in paddings), key=change) if len(paddings) > 1 else length


def _fragments(file: BinaryIO, position: int, size: int) -> list[Span]:
    """The whole items of compressed pixels, less the first, which is a table of offsets."""
    spans: list[Span] = []
    while position + 8 <= size and len(spans) <= 4 * MAX_FRAMES:
        file.seek(position)
        tag, length = struct.unpack("<4sI", file.read(8))
        if tag == _END_OF_ITEMS:
            break
        if tag != _ITEM:
            raise ScanError("is damaged: its compressed pixels break off; export it again", Cause.DAMAGED)
        if position + 8 + length > size:
            raise ScanError("is truncated: it ends within a frame; export or copy it again", Cause.DAMAGED)
        spans.append((position + 8, length))
        position += 8 + length
    return spans[1:]


def _gather(file: BinaryIO, fragments: list[Span], count: int) -> list[list[Span]]:
    """Join the fragments of each frame. Offset tables are often empty or wrong, so the codec's start marker decides."""
    if len(fragments) <= count:
        return [[fragment] for fragment in fragments]
    frames: list[list[Span]] = []
    for fragment in fragments:
        file.seek(fragment[0])
        if not frames or file.read(6).startswith(_FRAME_STARTS):
            frames.append([])
        frames[-1].append(fragment)
    return frames
