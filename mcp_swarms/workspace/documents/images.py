"""Making an image upright, and small enough for the providers."""

import io

from PIL import ExifTags, Image, ImageOps

from mcp_swarms.workspace.documents.refusals import RefusedError

# Anthropic's limits: 5 MB in Base64, and this side in a request with over 20 images.
MAX_BYTES = 3_750_000
MAX_SIDE = 2_000
MAX_PIXELS = 80 * 10**6
_TOO_MANY_PIXELS = f"is an image of over {MAX_PIXELS // 10**6} million pixels", "Scale it down."


def fit(data: bytes, media_type: str) -> tuple[bytes, str, list[str]]:
    """The image to send, its media type, and the warnings about it."""
    try:
        image: Image.Image = Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "WEBP"))
    except Image.DecompressionBombError:
        raise RefusedError(*_TOO_MANY_PIXELS) from None
    width, height = image.size
    if width * height > MAX_PIXELS:  # Only the header has been read so far.
        raise RefusedError(*_TOO_MANY_PIXELS)
    is_animated = media_type != "image/jpeg" and getattr(image, "is_animated", False)
    image.draft(None, (MAX_SIDE, MAX_SIDE))  # A JPEG can be decoded at a fraction of its size.
    image.load()
    is_upright = image.getexif().get(ExifTags.Base.Orientation, 1) == 1
    if is_upright and len(data) <= MAX_BYTES and max(width, height) <= MAX_SIDE:
        return data, media_type, []
    image = _in_colour(image)
    image.thumbnail((MAX_SIDE, MAX_SIDE))
    warnings = ["is animated, and only its first frame is sent."] if is_animated else []
    if image.size != (width, height):
        warnings.append(f"was scaled down from {width}×{height} to {image.width}×{image.height}.")
    return *_encode(ImageOps.exif_transpose(image), lossless=media_type != "image/jpeg"), warnings


def _in_colour(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):  # Converting 16-bit grey would make nearly all of it white.
        image = image.point(lambda grey: grey / 257)
    return image.convert("RGBA" if image.has_transparency_data else "RGB")


def _encode(image: Image.Image, lossless: bool) -> tuple[bytes, str]:
    if lossless:  # Text in a screenshot stays sharp.
        file = io.BytesIO()
        image.save(file, "PNG", icc_profile=None)
        if file.tell() <= MAX_BYTES:
            return file.getvalue(), "image/png"
    flat = Image.new("RGB", image.size, "white")
    flat.paste(image, mask=image if image.mode == "RGBA" else None)
    file = io.BytesIO()
    flat.save(file, "JPEG", quality=85)  # Even noise then fits in MAX_BYTES.
    return file.getvalue(), "image/jpeg"
