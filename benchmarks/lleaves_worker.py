"""Run lleaves for the benchmarks, in an environment of its own.

Arguments: LightGBM model files. Each line of input names one .npy file of features and is answered
with "done". The first time, the predictions are saved beside that file.
"""

import re
import sys
from pathlib import Path

import lleaves
import numpy as np

models = []
for path in sys.argv[1:]:
    models.append(lleaves.Model(path))
    # Inlining large trees takes over ten minutes a model, and would save only a call a tree.
    small = max(map(int, re.findall(r"^num_leaves=(\d+)", Path(path).read_text(), re.M))) <= 64
    models[-1].compile(cache=f"{path}.lleaves", finline=small)

for count, line in enumerate(sys.stdin):
    path = Path(line.strip())
    if count == 0:
        features = np.load(path).astype(np.float64)
    predictions = [model.predict(features, n_jobs=1) for model in models]
    if count == 0:
        np.save(path.with_suffix(".predictions.npy"), predictions)
    print("done", flush=True)
