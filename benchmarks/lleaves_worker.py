"""Run lleaves for the benchmarks, in an environment of its own.

Arguments: LightGBM model files. Each line of input names a .npy file of features. The first time,
the predictions are saved beside it. Every line is answered with the seconds that predicting took.
"""

import sys
import time
from pathlib import Path

import lleaves
import numpy as np

models = []
for path in sys.argv[1:]:
    models.append(lleaves.Model(path))
    models[-1].compile(cache=f"{path}.lleaves")

loaded = None
for line in sys.stdin:
    path = Path(line.strip())
    if fresh := path != loaded:
        loaded, features = path, np.load(path).astype(np.float64)
    start = time.perf_counter()
    predictions = [model.predict(features, n_jobs=1) for model in models]
    seconds = time.perf_counter() - start
    if fresh:
        np.save(path.with_suffix(".predictions.npy"), predictions)
    print(seconds, flush=True)
