import marimo

__generated_with = "0.26.1"
app = marimo.App(app_title="Regression and overfitting")

with app.setup:
    import marimo as mo
    import numpy as np
    import pandas as pd
    from sklearn.pipeline import make_pipeline

    import snapline as sl
    from snapline.lessons import page, views
    from snapline.lessons.controls import Slider
    from snapline.lessons.exercises import overfitting as exercises


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 1. Regression and overfitting

    *Regression* predicts a number. We make up data whose true rule we know, so that we
    can see how close a model comes to it:

    $$y = \sin x + \text{noise}$$

    The noise is normal, with standard deviation 0.2. The model gets 10 **training**
    points and never sees the sine. We hold back 90 **test** points, to judge it on
    examples that are new to it.

    ## Fit a polynomial

    A polynomial of degree $d$ adds up the powers of $x$, each times a **weight**, and a
    **bias** $b$, which is the weight of the constant power $x^0 = 1$:

    $$\hat y = b + w_1 x + w_2 x^2 + \dots + w_d x^d$$

    The curve can bend, yet this is a *linear* model: it is a weighted sum of
    **features**, which here are the powers. Fitting finds the weights with the least
    **mean squared error** on the $n$ training points:

    $$\text{MSE} = \frac1n \sum_{i=1}^n (y_i - \hat y_i)^2$$

    **Try it.** Raise the degree from 1 to 9, and watch the two errors in the title.
    """)


@app.function
def polynomial(degree, examples, alpha=0):
    model = sl.Ridge(alpha) if alpha else sl.LinearRegression()
    return make_pipeline(sl.PolynomialFeatures(degree), model).fit(*examples)


@app.function
def draw_fit(model, train, test):
    return sl.plot.fit_curve(model, *train, *test, truth=np.sin, ylim=(-2, 2.4))


@app.cell
def _():
    train, test = sl.datasets.noisy_sine(n_train=10, n_test=90, noise=0.2)

    degree_panel = page.controls(degree=Slider("Degree", range(10), 1))
    degree_panel
    return degree_panel, test, train


@app.cell
def _(degree_panel, test, train):
    page.show(
        lambda degree: draw_fit(polynomial(degree, train), train, test), degree_panel
    )


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    At degree 1 the model **underfits**: a line cannot follow a wave, so both errors are
    high. At degree 9 it **overfits**. Ten parameters are enough to pass through all ten
    points, noise and all. The training error is 0, but between the points the curve
    strays from the sine, and the test error is nearly twice that of degree 5.

    Plot both errors against the degree and the pattern is plain. A higher degree never
    raises the training error, so that error cannot tell us where to stop.
    """)


@app.cell
def _(test, train):
    _models = [polynomial(degree, train) for degree in range(1, 10)]
    page.show(
        lambda: sl.plot.validation_curve(range(1, 10), train, test, models=_models)
    )


@app.cell(hide_code=True)
def _():
    mse_answer = page.ask(exercises.MSE)
    mse_answer
    return (mse_answer,)


@app.cell(hide_code=True)
def _(mse_answer):
    page.feedback(exercises.MSE, mse_answer)


@app.cell(hide_code=True)
def _():
    diagnosis_answer = page.ask(exercises.DIAGNOSIS)
    diagnosis_answer
    return (diagnosis_answer,)


@app.cell(hide_code=True)
def _(diagnosis_answer):
    page.feedback(exercises.DIAGNOSIS, diagnosis_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The first cure: more data

    A curve cannot chase the noise of many points at once. Pool all 100 points and fit
    degree 9 again. The old test points are now training points, so they can no longer
    judge the fit: we draw 200 **fresh** ones.

    **Try it.** Even degree 15 stays close to the sine, except at the very ends.
    """)


@app.cell
def _(test, train):
    pooled = np.vstack([train[0], test[0]]), np.concatenate([train[1], test[1]])
    fresh, _ = sl.datasets.noisy_sine(n_train=200, random_state=1)

    pooled_panel = page.controls(pooled_degree=Slider("Degree", range(16), 9))
    pooled_panel
    return fresh, pooled, pooled_panel


@app.cell
def _(fresh, pooled, pooled_panel):
    page.show(
        lambda pooled_degree: draw_fit(
            polynomial(pooled_degree, pooled), pooled, fresh
        ),
        pooled_panel,
    )


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The second cure: ridge

    More data is not always to be had. But wild curves need large weights, so we can
    charge for them. The **coefficient norm** $\lVert w \rVert = \sqrt{w_1^2 + \dots + w_d^2}$
    measures their size, and **ridge regression** minimises

    $$\sum_{i=1}^n (y_i - \hat y_i)^2 + \alpha \lVert w \rVert^2$$

    The strength $\alpha$ (alpha) is yours to choose. The bias is never charged.

    **Mind the convention.** snapline, like scikit-learn, adds the penalty to the *sum*
    of squared errors. Some books add $\lambda \lVert w \rVert^2$ to the *mean*, which
    is the same as $\alpha = n\lambda$. On ten points their $\lambda = 1$ is our
    $\alpha = 10$.
    """)


@app.cell
def _():
    page.task(exercises.TAME)


@app.cell
def _():
    ALPHAS = [0, 0.001, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100]

    ridge_panel = page.controls(alpha=Slider("Penalty, alpha", ALPHAS, 0))
    ridge_panel
    return ALPHAS, ridge_panel


@app.cell
def _(ridge_panel, test, train):
    def _draw(alpha):
        model = polynomial(9, train, alpha)
        return [draw_fit(model, train, test), exercises.TAME.check(model, train, test)]

    page.show(_draw, ridge_panel)


@app.cell
def _():
    page.solution(exercises.TAME)


@app.cell(hide_code=True)
def _():
    ridge_loss_answer = page.ask(exercises.RIDGE_LOSS)
    ridge_loss_answer
    return (ridge_loss_answer,)


@app.cell(hide_code=True)
def _(ridge_loss_answer):
    page.feedback(exercises.RIDGE_LOSS, ridge_loss_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Side by side

    The noise alone causes a test MSE of about $0.2^2 = 0.04$, and no model can expect to
    do better. The fit to 100 points is tested on the fresh ones, and dips just below 0.04
    only because their noise happens to be a little smaller.
    """)


@app.cell
def _(fresh, pooled, test, train):
    _fits = {
        "Degree 1": (polynomial(1, train), train, test),
        "Degree 9": (polynomial(9, train), train, test),
        "Degree 9, 100 points": (polynomial(9, pooled), pooled, fresh),
        "Degree 9, alpha 1": (polynomial(9, train, alpha=1), train, test),
        "Degree 9, alpha 10": (polynomial(9, train, alpha=10), train, test),
    }
    page.show(lambda: views.regression_scores(_fits))


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## All the knobs

    **Try it.** Set the noise to 0: does degree 9 still overfit? Then set it to 0.6: how
    many points does degree 9 need now? With more parameters than points, many curves
    fit exactly, and snapline takes the one with the smallest norm.
    """)


@app.cell
def _(ALPHAS):
    free_panel = page.controls(
        degree=Slider("Degree", range(16), 9),
        points=Slider(
            "Training points", [3, 5, 7, 10, 12, 15, 20, 30, 50, 100, 200], 10
        ),
        noise=Slider.between("Noise", 0, 0.6, 0.05, value=0.2),
        alpha=Slider("Penalty, alpha", ALPHAS, 0),
    )
    free_panel
    return (free_panel,)


@app.cell
def _(free_panel):
    def _draw(degree, points, noise, alpha):
        examples, held_back = sl.datasets.noisy_sine(points, noise=noise)
        return draw_fit(polynomial(degree, examples, alpha), examples, held_back)

    page.show(_draw, free_panel)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## From polynomials to curves

    Each power of $x$ reaches along the whole axis, so one point can bend the far end of
    a polynomial. A **spline** has local features instead: each weight is the curve's
    height at one **knot**. It can afford many knots, because a penalty charges for
    bending, and the data choose how strong that penalty is.

    It is still a linear model on expanded features, with a penalty. Here it is on the
    100 points, with no degree or alpha to set. Its **effective degrees of freedom**, df,
    say how many weights it really spends.
    """)


@app.cell
def _(pooled):
    def _draw():
        table = pd.DataFrame({"x": pooled[0][:, 0], "y": pooled[1]})
        return sl.plot.effects(sl.fit(table, formula="y ~ s(x)"))[0]

    page.show(_draw)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    For a whole table, `sl.fit(table, "y", curves=True)` gives every column such a
    curve, and adds the pairs of columns that act together.

    ## To remember

    - Judge a model on points that it was not fitted to.
    - Two high errors mean underfitting. A wide gap between them means overfitting.
    - More data and a penalty on the weights both hold a flexible model in check.
    """)


if __name__ == "__main__":
    app.run()
