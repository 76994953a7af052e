"""Trains a small PyTorch network on scikit-learn's digits, and prints its validation loss after each epoch.

krige run examples/network.toml -j 2 -- python3 examples/network.py
"""

import json
import os

import torch
from sklearn.datasets import load_digits
from torch import nn

EPOCHS = 60
BATCH = 16

params = json.loads(os.environ["KRIGE_PARAMS"])
torch.set_num_threads(1)
torch.manual_seed(0)

pixels, digits = load_digits(return_X_y=True)
images = torch.tensor(pixels / 16, dtype=torch.float32)
labels = torch.tensor(digits)
training, validation = torch.randperm(len(labels)).split([1200, len(labels) - 1200])

width = params["width"]
model = nn.Sequential(
    nn.Linear(64, width),
    nn.ReLU(),
    nn.Dropout(params["dropout"]),
    nn.Linear(width, width),
    nn.ReLU(),
    nn.Linear(width, 10),
)
optimiser = torch.optim.SGD(model.parameters(), params["lr"], params["momentum"], weight_decay=params["weight_decay"])

for epoch in range(1, EPOCHS + 1):
    model.train()
    for batch in training[torch.randperm(len(training))].split(BATCH):
        optimiser.zero_grad()
        nn.functional.cross_entropy(model(images[batch]), labels[batch]).backward()
        optimiser.step()
    model.eval()
    with torch.no_grad():
        loss = nn.functional.cross_entropy(model(images[validation]), labels[validation])
    print(f"epoch={epoch} val_loss={loss:.5f}", flush=True)
