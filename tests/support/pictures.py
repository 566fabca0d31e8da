"""This module makes real images for tests."""

import base64
import io
import random

from PIL import Image


def picture(width=4, height=4, kind="png", noisy=False):
    """Returns an image file in base64. The image is black, or random noise if `noisy` is true."""
    pixels = random.Random(width).randbytes(width * height * 3) if noisy else bytes(width * height * 3)
    Image.frombytes("RGB", (width, height), pixels).save(output := io.BytesIO(), kind)
    return base64.b64encode(output.getvalue()).decode()


def opened(data):
    return Image.open(io.BytesIO(base64.b64decode(data)))
