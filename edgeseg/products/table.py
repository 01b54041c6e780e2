"""The tables of what is made from results. The command line takes its options from them.

They name their code, and spell out class codes, so that `--help` needs no NumPy and a run loads
only what it makes.
"""

from __future__ import annotations

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .product import Product

# Functions of a path, the entities and their georeference, which return notes for the user.
DRAWING_FORMATS = {
    ".dxf": "edgeseg.products.drawing_files:write_dxf",
    ".obj": "edgeseg.products.drawing_files:write_obj",
    ".geojson": "edgeseg.products.drawing_files:write_geojson",
    ".gpkg": "edgeseg.products.drawing_files:write_geopackage",
}


@dataclass(frozen=True)
class ProductKind:
    """What is written beside a marked cloud."""

    option: str  # that asks for it
    commands: tuple[str, ...]  # that have the option
    code: str  # a `Product`
    help: str
    suffixes: tuple[str, ...] = ()  # that the option chooses from; without any, it is a flag
    traces: bool = False  # it needs each point's step onto its edge

    @property
    def product(self) -> type[Product[Any]]:
        return resolve_name(self.code)


# A product sees what those above it have added to the context.
PRODUCTS = (
    ProductKind(
        "lines",
        ("detect-edges",),
        "edgeseg.products.drawing:Drawing",
        "Also draw the edges as lines, arcs and circles.",
        tuple(DRAWING_FORMATS),
        traces=True,
    ),
    ProductKind(
        "report",
        ("detect-edges", "label"),
        "edgeseg.products.report:Report",
        "Also write an HTML report beside the output.",
    ),
    ProductKind(
        "report",
        ("segment",),
        "edgeseg.products.report:ClassReport",
        "Also write an HTML report, and the places to check, beside the output.",
    ),
)
# The products that are asked for, in that order, with the suffix chosen for each.
Requested = dict[ProductKind, str]


def products_of(command: str) -> list[ProductKind]:
    return [kind for kind in PRODUCTS if command in kind.commands]


def requested(command: str, suffixes: dict[str, str]) -> Requested:
    """From the suffix that each of its given options chose; that of a flag is empty."""
    return {kind: suffixes[kind.option] for kind in products_of(command) if kind.option in suffixes}


@dataclass(frozen=True)
class MapKind:
    """What `extract` makes."""

    code: str  # a function from a `Mapping` to what is `Made`
    needs: dict[str, tuple[int, ...]]  # classes, with the ASPRS codes of which one will do
    suffixes: tuple[str, ...]  # the first is the default
    # The default size of a cell, in spacings of the points with this code, or of all.
    spacings: float
    spaced_by: int | None = None
    fills_extent: bool = True  # also where there are no points


_GROUND: dict[str, tuple[int, ...]] = {"ground": (2,)}
_RASTERS = (".tif", ".tiff")
_VECTORS = (".geojson", ".gpkg", ".dxf")
MAPS = {
    "dtm": MapKind("edgeseg.products.maps:terrain", _GROUND, _RASTERS, 1.2, spaced_by=2),
    "dsm": MapKind("edgeseg.products.maps:surface", {}, _RASTERS, 1.4),
    "chm": MapKind(
        "edgeseg.products.maps:canopy", _GROUND | {"vegetation": (3, 4, 5)}, _RASTERS, 1.7
    ),
    "contours": MapKind("edgeseg.products.maps:contours", _GROUND, _VECTORS, 1.5, spaced_by=2),
    "buildings": MapKind(
        "edgeseg.products.maps:buildings",
        _GROUND | {"building": (6,)},
        _VECTORS,
        0.4,
        fills_extent=False,
    ),
}
