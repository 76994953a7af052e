# krige run examples/boosting.yaml -j 2 -- python examples/boosting.py {json}
budget: 40
timeout: 5m
objectives:
  log_loss: minimize
params:
  learning_rate: { type: float, low: 1e-3, high: 1, log: true }
  max_iter: { type: int, low: 10, high: 200, log: true }
  max_leaf_nodes: { type: choice, values: [2, 4, 8, 16, 32] }
  min_samples_leaf: { type: int, low: 1, high: 100, log: true }
  l2_regularization: { type: float, low: 1e-4, high: 100, log: true }
  max_features: { type: float, low: 0.1, high: 1, step: 0.05 }
  class_weight: { type: choice, values: [null, balanced] }
