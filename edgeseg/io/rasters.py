"""Cloud-optimised GeoTIFF."""

from __future__ import annotations

import tempfile
import warnings
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from rasterio.errors import RasterioError
from rasterio.windows import Window

from ..errors import EdgesegError
from .source import mark

NO_DATA = -9999.0
TILE = 512  # cells


def write_geotiff(
    path: Path,
    shape: tuple[int, int],
    top_left: tuple[float, float],
    cell: float,
    crs: str | None,
    tiles: Iterable[tuple[int, int, np.ndarray]],
) -> None:
    """`shape` is rows and columns. A tile has its first row and column, and NaN for no data."""
    with (
        rasterio.Env(GDAL_CACHEMAX=64, GDAL_PAM_ENABLED=False),
        tempfile.TemporaryDirectory(prefix=".edgeseg-", dir=path.parent) as folder,
        warnings.catch_warnings(action="ignore"),
    ):
        # GDAL can only copy a finished file into this layout.
        plain = Path(folder, "plain.tif")
        transform = rasterio.Affine(cell, 0, top_left[0], 0, -cell, top_left[1])
        layout = {"tiled": True, "blockxsize": TILE, "blockysize": TILE, "sparse_ok": True}
        with rasterio.open(
            plain, "w", "GTiff", shape[1], shape[0], 1, crs, transform, "float32", NO_DATA, **layout
        ) as file:
            file.update_tags(TIFFTAG_SOFTWARE=mark(["heights"]))
            for row, column, heights in tiles:
                if not np.isnan(heights).all():
                    window = Window(column, row, heights.shape[1], heights.shape[0])
                    file.write(np.nan_to_num(heights, nan=NO_DATA), 1, window=window)
        rasterio.shutil.copy(
            plain,
            path,
            "COG",
            compress="deflate",
            level=1,
            predictor="yes",
            resampling="average",
            bigtiff="if_safer",
            num_threads="all_cpus",
        )


def read_thinned(path: Path, most: int) -> tuple[np.ndarray, float]:
    """The first band with at most `most` cells along a side and NaN for no data, and their size."""
    try:
        with warnings.catch_warnings(action="ignore"), rasterio.open(path, driver="GTiff") as file:
            step = -(-max(file.shape) // most)
            shape = tuple(max(side // step, 1) for side in file.shape)
            heights = file.read(1, out_shape=shape, masked=True, out_dtype="float32")
            return heights.filled(np.nan), file.res[0] * step
    except RasterioError as error:
        raise EdgesegError(f"{path} cannot be read as GeoTIFF ({error}).") from error
