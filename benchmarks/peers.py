"""What people run today in place of `label` and `detect-edges`: python peers.py pgeof|open3d IN.ply
OUT.ply
"""

import sys

import numpy as np
import plyfile

NEIGHBOURS = 20


def with_pgeof(points: np.ndarray) -> np.ndarray:
    import pgeof

    near, _ = pgeof.knn_search(points, points, NEIGHBOURS)
    starts = np.arange(len(points) + 1, dtype=np.uint32) * NEIGHBOURS
    return pgeof.compute_features(points, near.ravel(), starts)[:, 10]


def with_open3d(points: np.ndarray) -> np.ndarray:
    import open3d

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points.astype(float)))
    cloud.estimate_covariances(open3d.geometry.KDTreeSearchParamKNN(NEIGHBOURS))
    values = np.linalg.eigvalsh(np.asarray(cloud.covariances))
    return values[:, 0] / values.sum(1)


if __name__ == "__main__":
    peer, source, result = sys.argv[1:]
    vertex = plyfile.PlyData.read(source)["vertex"]
    xyz = np.c_[vertex["x"], vertex["y"], vertex["z"]].astype(np.float32)
    variation = {"pgeof": with_pgeof, "open3d": with_open3d}[peer](xyz)
    table = np.rec.fromarrays(
        [*xyz.T, variation.astype(np.float32)],
        dtype=[(name, "f4") for name in ("x", "y", "z", "variation")],
    )
    plyfile.PlyData([plyfile.PlyElement.describe(table, "vertex")]).write(result)
