import marimo

__generated_with = "0.26.1"
app = marimo.App(app_title="Learning the weights")

with app.setup:
    from functools import lru_cache

    import marimo as mo
    import numpy as np
    from sklearn.datasets import make_classification

    import snapline as sl
    from snapline.lessons import page, views
    from snapline.lessons.controls import Choice, Slider
    from snapline.lessons.exercises import learning as exercises


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 3. Learning the weights

    In the last lesson you moved the weights until the boundary looked right. Now two rules
    do that for you: **gradient descent** and the **perceptron**. Both start with poor
    weights and improve them in small steps.

    They learn from these 100 points. A line can split the two classes without a mistake,
    though only just, so the data are **linearly separable**.
    """)


@app.cell
def _():
    X, y = make_classification(
        n_samples=100, n_features=2, n_informative=2, n_redundant=0, random_state=42
    )
    page.show(lambda: sl.plot.classes(X, y))
    return X, y


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## A loss to go down

    Accuracy is a poor guide, because a small move of the boundary rarely changes it. We
    need a **loss** that answers to every move. With $p_i = \sigma(w \cdot x_i + b)$ as the
    probability of class 1 for point $i$, the **cross-entropy** is

    $$L = -\frac1n \sum_{i=1}^n \big[\, y_i \log p_i + (1 - y_i) \log (1 - p_i) \,\big]$$

    Each point costs minus the logarithm of the probability given to its true class: 0.01
    for a probability of 99%, but 4.6 for 1%. To be sure and wrong is expensive. Finding
    the weights with the least cross-entropy is **logistic regression**.
    """)


@app.cell(hide_code=True)
def _():
    cross_entropy_answer = page.ask(exercises.CROSS_ENTROPY)
    cross_entropy_answer
    return (cross_entropy_answer,)


@app.cell(hide_code=True)
def _(cross_entropy_answer):
    page.feedback(exercises.CROSS_ENTROPY, cross_entropy_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Gradient descent

    The **gradient** says how fast the loss rises with each weight, so we step the other
    way. The **learning rate** $\eta$ sets the size of the step:

    $$w \leftarrow w - \eta \, \frac1n \sum_i (p_i - y_i) \, x_i \qquad b \leftarrow b - \eta \, \frac1n \sum_i (p_i - y_i)$$

    An **epoch** is one visit to all the points, which here makes one step.

    **Try it.** Slide the epoch to replay the training. Then change the rate: a small one
    crawls, and at 100 the first step overshoots, to a loss far above the 0.693 of zero
    weights. The random start gets most points wrong. Where does it end?
    """)


@app.cell
def _(X, y):
    FIRST_WEIGHTS = {
        "zeros": np.zeros(2),
        "random": np.random.default_rng(4).normal(size=2),
    }
    START = Choice("Start", list(FIRST_WEIGHTS))

    @lru_cache
    def descent(rate=0.01, start="zeros"):
        steps = sl.GradientDescent(learning_rate=rate, epochs=1000)
        model = sl.LogisticRegression.from_parameters(
            FIRST_WEIGHTS[start], C=np.inf, solver=steps, warm_start=True
        )
        return model.fit(X, y)

    descent_panel = page.controls(
        epoch=Slider("Epoch", [*range(1, 20), *range(20, 1001, 20)], 1),
        rate=Slider("Learning rate", [0.001, 0.01, 0.1, 1, 10, 100], 0.01),
        start=START,
    )
    descent_panel
    return FIRST_WEIGHTS, START, descent, descent_panel


@app.cell
def _(X, descent, descent_panel, y):
    page.show(
        lambda epoch, rate, start: views.training(descent(rate, start), X, y, epoch),
        descent_panel,
    )


@app.cell(hide_code=True)
def _():
    descent_answer = page.ask(exercises.DESCENT)
    descent_answer
    return (descent_answer,)


@app.cell(hide_code=True)
def _(descent_answer):
    page.feedback(exercises.DESCENT, descent_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Where does it end?

    On these data, nowhere. Once a line separates the classes, doubling the weights and the
    bias makes every prediction surer and lowers the loss again. The weights grow for ever,
    and **no optimum exists**.

    The cure is the penalty of lesson 1. Logistic regression usually minimises

    $$C \cdot (\text{summed cross-entropy}) + \tfrac12 \lVert w \rVert^2$$

    so a *small* $C$ is a *strong* penalty. Now there is one best answer, and snapline's
    default solver goes straight to it, with no rate or epochs to choose.

    **Try it.** Raise $C$, and watch the weights grow and the 90% lines close in.
    """)


@app.cell
def _():
    optimum_panel = page.controls(
        C=Slider("C", [0.01, 0.1, 1, 10, 100, 1000, 10000, 100000], 1)
    )
    optimum_panel
    return (optimum_panel,)


@app.cell
def _(X, optimum_panel, y):
    def _draw(C):
        model = sl.LogisticRegression(C=C).fit(X, y)
        scores = views.classifier_scores({f"Optimum at C = {C:g}": model}, X, y)
        return [sl.plot.decision_boundary(model, X, y), scores]

    page.show(_draw, optimum_panel)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    With no penalty at all, `C=np.inf`, the default solver has no optimum to return, and
    says so:
    """)


@app.cell
def _(X, y):
    def _refusal():
        try:
            sl.LogisticRegression(C=np.inf).fit(X, y)
        except sl.SeparationError as error:
            return f"> {error}"

    page.show(_refusal)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The perceptron

    The perceptron needs no probabilities. It takes one point at a time, and predicts
    $\hat y = 1$ if the score is 0 or more, and otherwise $\hat y = 0$. Then it updates:

    $$w \leftarrow w + \eta \, (y - \hat y) \, x \qquad b \leftarrow b + \eta \, (y - \hat y)$$

    After a right prediction $y - \hat y$ is 0, and nothing moves. After a mistake, that
    point's score moves towards the right side. Training ends with the first clean pass
    over the points. If a line can separate the classes, such a pass is sure to come. If
    none can, it never does.

    **Try it.** Replay the passes. Unlike the loss above, the mistakes do not fall steadily.
    The curve counts those made *during* a pass, while the line was still moving. The left
    picture shows the line *after* that pass, so its count can differ.
    """)


@app.cell
def _(FIRST_WEIGHTS, START, X, y):
    @lru_cache
    def fitted_perceptron(rate=0.01, start="zeros"):
        model = sl.Perceptron(eta0=rate, max_iter=100, shuffle=False, standardize=False)
        return model.fit(X, y, coef_init=FIRST_WEIGHTS[start])

    perceptron_panel = page.controls(
        passes=Slider("Epoch (pass)", range(1, 101), 1),
        rate=Slider("Learning rate", [0.001, 0.01, 0.1, 1], 0.01),
        start=START,
    )
    perceptron_panel
    return fitted_perceptron, perceptron_panel


@app.cell
def _(X, fitted_perceptron, perceptron_panel, y):
    def _draw(passes, rate, start):
        model = fitted_perceptron(rate, start)
        mistakes = model.history_["mistakes"]
        ending = "is not yet clean" if mistakes[-1] else "is the first clean one"
        return [
            views.training(model, X, y, passes, "mistakes"),
            f"This run makes {mistakes.sum()} updates, and pass {len(mistakes)} {ending}.",
        ]

    page.show(_draw, perceptron_panel)


@app.cell(hide_code=True)
def _():
    perceptron_answer = page.ask(exercises.PERCEPTRON)
    perceptron_answer
    return (perceptron_answer,)


@app.cell(hide_code=True)
def _(perceptron_answer):
    page.feedback(exercises.PERCEPTRON, perceptron_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Side by side

    **Precision** is the share of the points predicted as class 1 that really are.
    **Recall** is the share of class 1 that the model finds. Both rules ran from zero at
    rate 0.01.
    """)


@app.cell
def _(X, descent, fitted_perceptron, y):
    _models = {
        "Descent, 1,000 epochs": descent(),
        "Optimum at C = 1": sl.LogisticRegression(C=1).fit(X, y),
        "Perceptron": fitted_perceptron(),
    }
    page.show(lambda: views.classifier_scores(_models, X, y))


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    These scores come from the training points, so, as in lesson 1, the perceptron's 100%
    does not show that it is the best on new ones. It stops at the first line that
    separates, however narrowly.
    """)


@app.cell(hide_code=True)
def _():
    comparison_answer = page.ask(exercises.COMPARISON)
    comparison_answer
    return (comparison_answer,)


@app.cell(hide_code=True)
def _(comparison_answer):
    page.feedback(exercises.COMPARISON, comparison_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## To remember

    - Gradient descent follows the slope of a smooth loss, and the rate sets its stride.
    - On separable data, logistic regression has an optimum only with a penalty.
    - The perceptron learns from its mistakes alone, and gives labels but no probabilities.
    """)


if __name__ == "__main__":
    app.run()
