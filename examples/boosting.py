"""Cross-validates scikit-learn's gradient boosting with the settings given as JSON. It knows nothing of krige."""

import json
import sys

from sklearn.datasets import load_breast_cancer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import cross_validate
from threadpoolctl import threadpool_limits

model = HistGradientBoostingClassifier(random_state=0, **json.loads(sys.argv[1]))
with threadpool_limits(1):  # trials run side by side
    scores = cross_validate(model, *load_breast_cancer(return_X_y=True), cv=3, scoring=("neg_log_loss", "accuracy"))
print(f"log_loss={-scores['test_neg_log_loss'].mean():.5f} accuracy={scores['test_accuracy'].mean():.4f}")
