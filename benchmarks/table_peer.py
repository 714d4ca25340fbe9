"""What an analyst writes with pandas and scikit-learn, as a script.

    python table_peer.py fit DATA TARGET MODEL
    python table_peer.py predict MODEL DATA OUT

It does less than snapline: one hold-out and no spread, even on a small table.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd


def pipeline(X, has_classes):
    """Impute, one-hot code, scale, and cross-validate a ridge penalty."""
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegressionCV, RidgeCV
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = list(X.select_dtypes("number"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), numbers),
        (OneHotEncoder(handle_unknown="ignore"), [c for c in X if c not in numbers]),
    )
    if has_classes:
        return make_pipeline(columns, LogisticRegressionCV(scoring="neg_log_loss"))
    return make_pipeline(columns, RidgeCV(np.logspace(-3, 4, 15)))


def fit(data, target, path):
    from sklearn.model_selection import train_test_split

    X = pd.read_csv(data)
    y = X.pop(target)
    X_train, X_test, y_train, y_test = train_test_split(
        X, y, test_size=0.2, random_state=0
    )
    model = pipeline(X, y.nunique() <= 10)
    print(model.fit(X_train, y_train).score(X_test, y_test))
    Path(path).write_bytes(pickle.dumps(model.fit(X, y)))


def predict(path, data, out):
    model, table = pickle.loads(Path(path).read_bytes()), pd.read_csv(data)
    if hasattr(model, "classes_"):
        chances = model.predict_proba(table)
        table["prediction"] = model.classes_[chances.argmax(axis=1)]
        table[[f"probability_{label}" for label in model.classes_]] = chances
    else:
        table["prediction"] = model.predict(table)
    table.to_csv(out, index=False)


if __name__ == "__main__":
    {"fit": fit, "predict": predict}[sys.argv[1]](*sys.argv[2:])
