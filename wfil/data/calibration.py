"""What a pixel is in the world: its size, and for a map, its place."""

import math
import re
from typing import Any, NamedTuple, Self
from xml.etree.ElementTree import fromstring

from wfil.data.decoding import decoding, is_tiff
from wfil.data.images import Page
from wfil.data.tiff import tiff_pages
from wfil.errors import WfilError

GEO_TAGS = (33550, 33922, 34264, 34735, 34736, 34737, 50844)  # Scale, tie points, matrix, keys, and RPC coefficients.
PROJECTED, WEB_MERCATOR, EARTH_RADIUS = 1, 3857, 6378137
MAP_UNITS = {9001: "m", 9002: "ft", 9003: "US survey ft"}
RESOLUTION_UNITS = {2: 25.4, 3: 10}  # An inch and a centimetre, in millimetres.
PRINT_RESOLUTIONS = {1, 3, 72, 96, 150, 180, 240, 300, 350}  # Dots an inch that cameras and editors write regardless.


class PixelSize(NamedTuple):
    width: float = 1
    height: float = 1
    unit: str = "px"

    @classmethod
    def parse(cls, given: str | float) -> Self:
        match = re.fullmatch(r"\s*(\d*\.?\d+(?:[eE][-+]?\d+)?)\s*([^\W\d_]*)\s*", str(given))
        if not match or not 0 < float(match[1]) < math.inf:
            raise WfilError(f"The pixel size is '{given}'. Give a number above 0 and its unit, such as 0.25mm.")
        return cls(float(match[1]), float(match[1]), match[2] or "unit")


class Calibration(NamedTuple):
    pixel: PixelSize = PixelSize()
    geo_tags: tuple[tuple[Any, ...], ...] = ()
    """As tifffile writes them."""


def calibration_of(page: Page) -> Calibration:
    if not is_tiff(page.path):
        return Calibration()
    with decoding(page.path), tiff_pages(page.path) as pages:
        own = pages[max(page.number - 1, 0)]
        header, file = own.header, own.series.parent
        tags = [tag for tag in header.tags if tag.code in GEO_TAGS]
        if tags:
            pixel = _on_the_ground(header.geotiff_tags or {}, own.size)
        else:
            pixel = _of_microscope(file.ome_metadata, file.series.index(own.series)) or _by_resolution(header, file)
        if own.orientation != 1:  # The coordinates describe the image as it is stored, and masks are upright.
            turned = pixel._replace(width=pixel.height, height=pixel.width)
            return Calibration(turned if own.orientation > 4 else pixel)
        return Calibration(pixel, tuple((tag.code, tag.dtype, tag.count, tag.value, True) for tag in tags))


def _on_the_ground(keys: dict[str, Any], size: tuple[int, int]) -> PixelSize:
    """Degrees are no length, so only a projected map has a pixel size."""
    if keys.get("GTModelTypeGeoKey") != PROJECTED:
        return PixelSize()
    if matrix := keys.get("ModelTransformation"):
        width, height = (math.hypot(matrix[0][axis], matrix[1][axis]) for axis in (0, 1))
        north = matrix[1][3]
    elif "ModelPixelScale" in keys and "ModelTiepoint" in keys:
        (width, height), north = map(abs, keys["ModelPixelScale"][:2]), keys["ModelTiepoint"][4]
    else:
        return PixelSize()
    stretch = 1.0
    if keys.get("ProjectedCSTypeGeoKey") == WEB_MERCATOR:  # Its metres are true only at the equator.
        stretch = math.cosh((north - height * size[0] / 2) / EARTH_RADIUS)
    return PixelSize(width / stretch, height / stretch, MAP_UNITS.get(keys.get("ProjLinearUnitsGeoKey", 0), "map unit"))


def _of_microscope(ome_xml: str | None, series: int) -> PixelSize | None:
    images = fromstring(ome_xml).findall(".//{*}Pixels") if ome_xml else []
    if series >= len(images) or not (width := images[series].get("PhysicalSizeX")):
        return None
    about = images[series]
    return PixelSize(float(width), float(about.get("PhysicalSizeY", width)), about.get("PhysicalSizeXUnit", "µm"))


def _by_resolution(header: Any, file: Any) -> PixelSize:
    if "XResolution" not in header.tags or not min(header.resolution) > 0:
        return PixelSize()
    width, height = (1 / dots for dots in header.resolution)
    if (unit := str((file.imagej_metadata or {}).get("unit", "pixel"))) not in ("pixel", "pixels", "inch"):
        return PixelSize(width, height, "µm" if unit in ("um", "micron", "microns", r"\u00B5m") else unit)
    length = RESOLUTION_UNITS.get(header.resolutionunit)
    if not length or round(25.4 / (length * width)) in PRINT_RESOLUTIONS:
        return PixelSize()
    return PixelSize(length * width, length * height, "mm")
