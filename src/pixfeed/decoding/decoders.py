"""The table of decoders for the files that the native core, which decodes JPEG and PNG, hands back."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from pixfeed.decoding import npy, pillow
from pixfeed.decoding.conversion import Decoded, converted
from pixfeed.decoding.options import Reading
from pixfeed.errors import FileError


class Decoder(NamedTuple):
    recognise: Callable[[bytes], bool]
    decode: Callable[[bytes, Reading], Decoded]  # calls `reading.check_size` before it allocates


# The first that recognises a file's bytes decodes it.
DECODERS = (Decoder(npy.recognise, npy.decode), Decoder(lambda _: True, pillow.decode))


def decode(data: bytes, reading: Reading) -> Decoded:
    """Raises FileError for a fault of the file, and MemoryError where memory runs out."""
    decoder = next(decoder for decoder in DECODERS if decoder.recognise(data))
    try:
        decoded = decoder.decode(data, reading)
    except (FileError, MemoryError):
        raise
    except Exception as error:  # codecs raise many types
        raise FileError(f"is damaged or cut short: {error}") from error
    return converted(decoded, reading)
