"""What the settings of every architecture share. msgspec checks them against their annotations."""

from __future__ import annotations

from typing import Annotated

from msgspec import Meta, Struct

Width = Annotated[int, Meta(ge=16, le=1024)]  # of a layer


class Settings(Struct, frozen=True, forbid_unknown_fields=True):
    """Each field has a default, and is a `--set` of `train`.

    The engine reads some of them, which may also be constants: `levels` of a network for edges, and
    `voxel`, `colour` and `cap` of one for classes.
    """
