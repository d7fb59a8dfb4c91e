"""One page of a user's image as a file of its own, for a dataset that must stand alone."""

from io import BytesIO

import tifffile

from wfil.data.decoding import image_bytes, opened_image, orientation_of
from wfil.data.depth import Depth, as_bands
from wfil.data.images import Page, encoded

EVERY_TOOL_SHOWS = (".jpg", ".jpeg", ".png")


def suffix_of_copy(page: Page, depth: Depth, for_tools: bool) -> str:
    """A copy `for_tools` is an upright JPEG or PNG, unless chosen bands need all the others to stay in their places."""
    if _stays_as_it_is(page, depth, for_tools):
        return page.path.suffix
    return ".png" if for_tools and not depth.bands else ".tif"


def copy_of(page: Page, depth: Depth, for_tools: bool) -> bytes:
    if _stays_as_it_is(page, depth, for_tools):
        return image_bytes(page.path)
    if suffix_of_copy(page, depth, for_tools) == ".png":
        return encoded(page.image(depth), "PNG")
    values, visible = as_bands(page.pixels(depth))
    values = values if depth.bands else values[..., :visible]
    layout = {"planarconfig": "contig"} if values.shape[2] > 1 else {}
    kind = "rgb" if values.shape[2] == 3 else "minisblack"
    tifffile.imwrite(stream := BytesIO(), values if layout else values[..., 0], photometric=kind, **layout)  # type: ignore[arg-type]
    return stream.getvalue()


def _stays_as_it_is(page: Page, depth: Depth, for_tools: bool) -> bool:
    if page.number or not for_tools or depth.bands:
        return not page.number
    if page.deep or page.path.suffix.lower() not in EVERY_TOOL_SHOWS:
        return False
    with opened_image(page.path) as image:
        return orientation_of(image) == 1  # Some tools turn a photo upright, and some do not.
