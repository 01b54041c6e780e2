"""The table of file formats. It names their code, so that a run loads only what it reads."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    suffixes: tuple[str, ...]
    source: str  # a `Source`, made from the file and what messages call it
    # A function of the source, the path, the `Additions`, the `Results` and the suffix. It must
    # take all the results, and write `additions.mark`.
    writer: str | None = None
    # A pattern for the first bytes of a file, if all files of the format match it.
    signature: bytes | None = None
    hint: bytes | None = None  # the same, if only some do
    # It may be read while another thread imports torch. SciPy fails on a half-imported torch.
    reads_without_scipy: bool = False


TEXT = Format(
    (".xyz", ".txt", ".csv", ".asc", ".pts"),
    "edgeseg.io.text:TextSource",
    "edgeseg.io.text_writer:write_text",
)
FORMATS = (
    Format(
        (".ply",),
        "edgeseg.io.ply:PlySource",
        "edgeseg.io.ply_writer:write_ply",
        signature=rb"(\xef\xbb\xbf)?\s*ply\s",
        reads_without_scipy=True,
    ),
    Format(
        (".las", ".laz"),
        "edgeseg.io.las:LasSource",
        "edgeseg.io.las_writer:write_las",
        signature=rb"LASF",
        reads_without_scipy=True,
    ),
    TEXT,
    Format((".pcd",), "edgeseg.io.pcd:PcdSource", hint=rb"# \.PCD"),
    Format((".e57",), "edgeseg.io.e57:E57Source", signature=rb"ASTM-E57"),
    Format((".obj", ".stl", ".off"), "edgeseg.io.meshes:MeshSource"),
    Format((".glb",), "edgeseg.io.gltf:GlbSource", signature=rb"glTF"),
)
BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
READABLE = tuple(BY_SUFFIX)
READ_AHEAD = tuple(suffix for suffix, format in BY_SUFFIX.items() if format.reads_without_scipy)
WRITABLE = tuple(suffix for suffix, format in BY_SUFFIX.items() if format.writer)
