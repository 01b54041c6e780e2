"""The settings of the papers' networks, which are read without importing torch."""

from __future__ import annotations

from typing import Annotated, ClassVar, Literal

from msgspec import Meta

from .settings import Settings, Width

BLOCK = 16  # voxels across a block of the spatial GCN
Rounds = Annotated[int, Meta(ge=1, le=32)]
PatchSize = Annotated[int, Meta(ge=64, le=16_384)]
Neighbours = Annotated[int, Meta(ge=3, le=128)]
Optimiser = Literal["muon", "adam"]


class EdcNetSettings(Settings, frozen=True):
    points: PatchSize = 1024
    k: Neighbours = 20
    routing: Rounds = 3
    alpha: Annotated[float, Meta(ge=0, le=1e5)] = 0.6  # the weight of the Chamfer loss
    gamma: Annotated[float, Meta(ge=0, le=1e5)] = 0.4  # and of the cross-entropy
    attention: Width = 128  # its hidden layer
    # Departures from the paper, which has "patch", 1, 1 and "adam".
    frame: Literal["point", "patch"] = "point"  # see `features_graph`
    span: Annotated[float, Meta(ge=1, le=8)] = 2.8  # the k are picked from so many times k nearest
    hops: Literal[1, 2] = 2  # with 2, primary capsules also see the neighbours' local features
    optimiser: Optimiser = "muon"

    @property
    def levels(self) -> int:
        """It looks at the cloud alone, and at no thinned copy."""
        return 1


class GcnSettings(Settings, frozen=True):
    cap: ClassVar[float] = 0  # it takes a fixed number of points from a block instead
    block: Annotated[float, Meta(ge=1e-3, le=1000)] = 2.0  # metres
    points: PatchSize = 1024
    k: Neighbours = 16
    order: Rounds = 3
    variant: Literal["full", "gcn-only", "pointnet-only"] = "full"
    dropout: Annotated[float, Meta(ge=0, le=0.9)] = 0.1
    waves: Annotated[int, Meta(ge=0, le=12)] = 6
    norm: Literal["batch", "layer"] = "batch"
    # In the loss, 0 counts all points alike, and 1 all classes.
    balance: Annotated[float, Meta(ge=0, le=1)] = 0.5
    optimiser: Optimiser = "muon"  # the paper's is Adam

    @property
    def voxel(self) -> float:
        return self.block / BLOCK

    @property
    def colour(self) -> bool:
        return False
