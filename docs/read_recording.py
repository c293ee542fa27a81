"""Prints a line for each tensor of a recording, also of one that was cut off. It needs mcap and NumPy."""

import struct
import sys
import zlib
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from mcap.exceptions import EndOfFile
from mcap.records import Channel, Message
from mcap.stream_reader import StreamReader

# NumPy lacks the other two, bf16 and Complex<i16>.
TYPES = {f"{kind}{8 * size}": f"<{kind}{size}" for kind in "uif" for size in (1, 2, 4, 8)}
TYPES |= {"Complex<f32>": "<c8", "Complex<f64>": "<c16"}


def tensors(path: str) -> Iterator[tuple[int, int, np.ndarray]]:
    """Each with its frame id, and its capture time in nanoseconds."""
    with open(path, "rb") as file, suppress(EndOfFile, struct.error):
        for record in StreamReader(file).records:
            if isinstance(record, Channel):
                element = np.dtype(TYPES[record.metadata["element"]])
                rank = len(record.metadata["shape"].replace(",", " ").split())
                header = struct.Struct(f"<IIQQ{rank}Q")
            elif isinstance(record, Message):
                checksum, _flags, frame_id, _sequence, *shape = header.unpack_from(record.data)
                if len(record.data) < header.size + element.itemsize * np.prod(shape):
                    return
                if checksum != zlib.crc32(record.data[4:], zlib.crc32(struct.pack("<Q", record.log_time))):
                    raise ValueError(f"message {record.sequence} of {path} is damaged")
                yield frame_id, record.log_time, np.frombuffer(record.data, element, offset=header.size).reshape(shape)


if __name__ == "__main__":
    first = None
    for frame_id, time, tensor in tensors(sys.argv[1]):
        first = first or time
        values = f"{tensor.dtype} {tensor.shape}" + (f", from {tensor.min()} to {tensor.max()}" if tensor.size else "")
        print(f"frame {frame_id} at {(time - first) / 1e9:.3f} s: {values}")
