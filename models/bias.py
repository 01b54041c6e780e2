"""The last step of the class models' recipes: python bias.py MODEL OUTPUT CLASS=LOGIT...

Makes classes more or less likely. A network learns how often each occurs in its training data,
much of which is generated, and real scans have other shares. The recipes' figures were chosen on
the validation sites.
"""

from __future__ import annotations

import sys
from pathlib import Path

from edgeseg.io.model_file import describe, read_arrays, write_model

if __name__ == "__main__":
    model, output = map(Path, sys.argv[1:3])
    description = describe(model)
    weights = {name: values.copy() for name, values in read_arrays(model).items()}
    names = [entry.name for entry in description.classes]
    for name, logit in (word.split("=") for word in sys.argv[3:]):
        weights["heads.point.bias"][names.index(name)] += float(logit)
    write_model(output, description, weights)
