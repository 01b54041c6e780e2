"""A step of the street model's recipe: python average.py MODEL OUTPUT

Writes the mean of a run's best weights and its last ones, which are in its checkpoint. Real streets
are unlike the generated ones, and on them the mean is steadier than either.
"""

from __future__ import annotations

import sys
from pathlib import Path

from edgeseg.io.model_file import describe, read_arrays, write_model
from edgeseg.training.loop import checkpoint_path

if __name__ == "__main__":
    model, output = map(Path, sys.argv[1:])
    last = read_arrays(checkpoint_path(model))
    mean = {name: (best + last[f"mean/{name}"]) / 2 for name, best in read_arrays(model).items()}
    write_model(output, describe(model), mean)
