"""A step of the class models' recipes: python average.py MODEL OTHER OUTPUT

Writes the mean of a run's best weights and others of that run: the model that it started from, or
its checkpoint. Real scans are unlike the generated ones, and on them the mean is steadier than
either.
"""

from __future__ import annotations

import sys
from pathlib import Path

from edgeseg.io.model_file import describe, read_arrays, write_model

if __name__ == "__main__":
    model, other, output = map(Path, sys.argv[1:])
    others = {name.removeprefix("mean/"): values for name, values in read_arrays(other).items()}
    mean = {name: (best + others[name]) / 2 for name, best in read_arrays(model).items()}
    write_model(output, describe(model), mean)
