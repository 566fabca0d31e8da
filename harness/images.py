"""This module measures images, and converts them to a form that a model service accepts. Pillow is imported only when
the first image is read.
"""

import base64
import io
from dataclasses import replace

from harness.kernel import Image
from harness.kernel.frozen import frozen

MAX_PIXELS = 80_000_000
"""Images with more pixels than this are not decoded, since decoding them could take gigabytes."""

_HEADER_CHARS = 200_000
_FORMATS = "PNG", "JPEG", "GIF", "WEBP"
_BROKEN = OSError, ValueError, SyntaxError, EOFError


@frozen
class ImageLimits:
    """These limits describe the images that a model service accepts. The defaults suit every service that we know.
    Sizes in bytes are measured on the base64 text.
    """

    longest_side: int = 2000
    bytes_each: int = 4_000_000
    types: tuple[str, ...] = ("image/png", "image/jpeg", "image/gif", "image/webp")
    count: int = 100
    bytes_in_all: int = 16_000_000


@frozen
class Header:
    mime_type: str
    width: int
    height: int


def read_header(data: bytes) -> Header | None:
    """Returns the image's type and size, or None unless it is a PNG, JPEG, GIF or WebP of at most `MAX_PIXELS`."""
    from PIL import Image as pillow

    try:
        with pillow.open(io.BytesIO(data), formats=_FORMATS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                return None
            # A camera's JPEG with a second picture in it is called MPO.
            kind = "jpeg" if picture.format == "MPO" else str(picture.format).lower()
            return Header(f"image/{kind}", picture.width, picture.height)
    except (*_BROKEN, pillow.DecompressionBombError):
        return None


def header_of(image: Image) -> Header | None:
    """Returns the image's type and size, or None if they cannot be read. Only the start of the base64 text is decoded,
    unless the header reaches further.
    """
    return read_header(_decoded(replace(image, data=image.data[:_HEADER_CHARS]))) or read_header(_decoded(image))


def fitted(image: Image, limits: ImageLimits) -> Image | None:
    """Returns the image scaled and converted to fit `limits`, or None if it cannot be decoded. The call blocks.

    The MIME type of the result comes from its bytes, not from the type that `image` claims.
    """
    from PIL import Image as pillow
    from PIL import ImageOps

    if (header := read_header(data := _decoded(image))) is None:
        return None
    try:
        with pillow.open(io.BytesIO(data), formats=_FORMATS) as opened:
            opened.load()
            is_small = max(opened.size) <= limits.longest_side and len(image.data) <= limits.bytes_each
            if is_small and header.mime_type in limits.types:
                return Image(header.mime_type, base64.b64encode(data).decode(), image.extra)
            picture = ImageOps.exif_transpose(opened).convert("RGBA")
    except _BROKEN:
        return None
    picture = pillow.alpha_composite(pillow.new("RGBA", picture.size, "white"), picture).convert("RGB")
    kind, side = "jpeg" if header.mime_type == "image/jpeg" else "png", limits.longest_side
    while True:
        picture.thumbnail((side, side))
        picture.save(output := io.BytesIO(), kind)
        if len(text := base64.b64encode(output.getvalue())) <= limits.bytes_each or side == 1:
            return Image(f"image/{kind}", text.decode())
        kind, side = "jpeg", side if kind == "png" else max(side * 3 // 4, 1)


def _decoded(image: Image) -> bytes:
    try:
        return base64.b64decode(image.data)
    except ValueError:
        return b""
