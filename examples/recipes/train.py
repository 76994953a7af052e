"""Stands in for a training script: it prints a learning curve, and then its costs."""

import json
import math
import os
import random
import time

params = json.loads(os.environ["KRIGE_PARAMS"])
layers, width = params.get("layers", 4), params.get("width", 256)
if layers * width > 5000:
    raise MemoryError("the model does not fit")
final = 0.05 * (math.log10(params["lr"]) + 3.5) ** 2 + 4 / math.sqrt(layers * width)
final += 0.3 * abs(params["momentum"] - 0.9) if "momentum" in params else 0.05
final += random.gauss(0, float(os.environ.get("NOISE", 0)))
for epoch in range(1, 10):
    time.sleep(0.02)
    print(f"epoch={epoch} val_loss={final + 1 / epoch - 1 / 9}")
print(f"latency_ms={2 + layers * width / 100}")
