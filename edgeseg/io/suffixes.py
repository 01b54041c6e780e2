"""The extensions of the files that edgeseg reads and writes."""

TEXT = (".xyz", ".txt", ".csv", ".asc", ".pts")
MESHES = (".obj", ".stl", ".off")
WRITABLE = (".ply", ".las", ".laz", *TEXT)
READABLE = (*WRITABLE, ".pcd", ".e57", *MESHES)
