"""Torch tensors, on CUDA where there is one and otherwise on the CPU.

The data is on the device before the clock starts, and it stops once the coefficients
are on the host. Torch is imported in each contender's process: CUDA cannot be forked.
"""

from functools import partial
from importlib.util import find_spec

import numpy as np

from benchmarks import objectives
from benchmarks.data import Dense
from benchmarks.models import UNLIMITED, lazy, snapline
from benchmarks.race import Row

SAME_OPTIMUM = 1e-6


def on_device(model, X, y):
    import torch

    device = "cuda" if torch.cuda.is_available() else "cpu"
    X, y = torch.as_tensor(X, device=device), torch.as_tensor(y, device=device)
    if device == "cuda":
        torch.cuda.synchronize()
    return partial(model.fit, X, y)


class Cholesky:
    """The normal equations of centred columns, in the data's own precision."""

    def fit(self, X, y):
        y, centre = y.to(X.dtype), X.mean(0)
        coef = self.solve(X, centre, y - y.mean())
        self.coef_, self.intercept_ = (
            coef.cpu().numpy(),
            float(y.mean() - centre @ coef),
        )
        return self

    def solve(self, X, centre, y):
        import torch

        gram = X.T @ X - len(X) * centre.outer(centre)
        return torch.cholesky_solve((y @ X)[:, None], torch.linalg.cholesky(gram))[:, 0]


class Lstsq(Cholesky):
    def solve(self, X, centre, y):
        import torch

        return torch.linalg.lstsq(X - centre, y[:, None], driver="gels").solution[:, 0]


class Lbfgs:
    """Torch's L-BFGS in the data's own precision, with the gradient in closed form."""

    def __init__(self, history):
        self.history, self.tol, self.max_iter = history, 1e-3, UNLIMITED

    def fit(self, X, y):
        import torch

        n_classes = int(y.max()) + 1
        theta = X.new_zeros((1 if n_classes == 2 else n_classes, X.shape[1] + 1))
        coef, intercept = theta[:, :-1], theta[:, -1:]
        classes = torch.arange(n_classes, device=X.device)[-len(theta) :, None]
        members = (classes == y).to(X.dtype)

        def closure():
            scores = torch.addmm(intercept, coef, X.T)
            if n_classes == 2:
                losses = torch.nn.functional.softplus(scores) - members * scores
                slopes = scores.sigmoid_().sub_(members)
            else:
                logs = scores.log_softmax(0)
                losses, slopes = -logs.gather(0, y[None]), logs.exp_().sub_(members)
            sums = [slopes @ X + coef, slopes.sum(1, keepdim=True)]
            theta.grad = torch.cat(sums, 1) / len(X)
            return (losses.sum(dtype=torch.float64) + coef.square().sum() / 2) / len(X)

        torch.optim.LBFGS(
            [theta],
            max_iter=self.max_iter,
            tolerance_grad=self.tol,
            tolerance_change=1e-10,
            history_size=self.history,
            line_search_fn="strong_wolfe",
        ).step(closure)
        self.coef_, self.intercept_ = coef.cpu().numpy(), intercept[:, 0].cpu().numpy()
        return self


def row(name, data):
    model, objective = "LinearRegression", partial(objectives.ridge, alpha=0.0)
    peers, options = {"torch Cholesky": Cholesky, "torch lstsq": Lstsq}, {}
    if data.classes:
        model, objective = "LogisticRegression", partial(objectives.logistic, C=1.0)
        peers = {f"torch L-BFGS, memory {m}": partial(Lbfgs, m) for m in (10, 100)}
        options = {"max_iter": UNLIMITED}
    if find_spec("cuml"):
        peers["cuML"] = lazy("cuml", model, output_type="numpy", **options)
    return Row(
        name, 2, data, snapline(model), peers, objective, on_device, SAME_OPTIMUM
    )


correlated = partial(Dense, correlation=0.8, dtype=np.float32)
ROWS = [
    row("Tensors, least squares, 500k x 100", correlated(500_000, 100)),
    row("Tensors, logistic, 500k x 100", correlated(500_000, 100, 2)),
    row("Tensors, softmax, 100k x 100, 10 classes", correlated(100_000, 100, 10)),
]
