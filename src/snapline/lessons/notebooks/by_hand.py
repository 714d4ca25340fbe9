import marimo

__generated_with = "0.26.1"
app = marimo.App(app_title="The logistic classifier, by hand")

with app.setup:
    import marimo as mo
    import numpy as np  # noqa: F401 (for your answers)

    import snapline as sl
    from snapline.lessons import page
    from snapline.lessons.controls import Choice, Slider
    from snapline.lessons.exercises import by_hand as exercises


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 2. The logistic classifier, by hand

    *Classification* predicts a label, which here is class 0 or class 1. A logistic
    classifier gets there in three steps.

    1. A linear **score**: $z = wx + b$, with a weight $w$ and a bias $b$.
    2. The **sigmoid** $\sigma$, which squeezes any score into a probability of class 1.
    3. A **threshold**: the label is 1 if that probability is 0.5 or more.

    $$\sigma(z) = \frac{1}{1 + e^{-z}}$$

    Nothing is fitted in this lesson. You set the weights, and see what each one does.

    ## One input

    The **boundary** is where the label changes: there the probability is 0.5 and the
    score is 0.

    **Try it.** Make the weight small, large, negative and 0. Then move the bias.
    """)


@app.function
def classifier(weights, bias):
    return sl.LogisticRegression.from_parameters(coef=weights, intercept=bias)


@app.cell
def _():
    WEIGHT = Slider.between("Weight, w", -0.5, 0.5, 0.01, value=0.15)
    BIAS = Slider.between("Bias, b", -10, 10, 0.5, value=3)

    curve_panel = page.controls(w=WEIGHT, b=BIAS)
    curve_panel
    return BIAS, WEIGHT, curve_panel


@app.cell
def _(curve_panel):
    page.show(
        lambda w, b: sl.plot.sigmoid(classifier([w], b), xlim=(-100, 100)), curve_panel
    )


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    The weight sets how steep the curve is and which way it faces. The bias slides it
    sideways.
    """)


@app.cell(hide_code=True)
def _():
    sigmoid_answer = page.ask(exercises.SIGMOID)
    sigmoid_answer
    return (sigmoid_answer,)


@app.cell(hide_code=True)
def _(sigmoid_answer):
    page.feedback(exercises.SIGMOID, sigmoid_answer)


@app.cell(hide_code=True)
def _():
    boundary_1d_answer = page.ask(exercises.BOUNDARY_1D)
    boundary_1d_answer
    return (boundary_1d_answer,)


@app.cell(hide_code=True)
def _(boundary_1d_answer):
    page.feedback(exercises.BOUNDARY_1D, boundary_1d_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Add the data

    Here are 200 points of class 0 around $-50$, and 200 of class 1 around $50$, with
    standard deviations 20 and 30. Each point sits at the height of its label, shaken a
    little so that points do not hide each other. The **accuracy** is the share of
    points that get the right label.

    **Try it.** Colour the points by prediction, which rings the mistakes, and move the
    boundary. The classes overlap, so in the long run even the best cut gets only 97.8%.
    """)


@app.cell
def _(BIAS, WEIGHT):
    line_data = sl.datasets.gaussian_classes(dimensions=1)

    line_panel = page.controls(
        w=WEIGHT, b=BIAS, color_by=Choice("Colour by", ["label", "prediction"])
    )
    line_panel
    return line_data, line_panel


@app.cell
def _(line_data, line_panel):
    def _draw(w, b, color_by):
        return sl.plot.sigmoid(classifier([w], b), *line_data, color_by=color_by)

    page.show(_draw, line_panel)


@app.cell(hide_code=True)
def _():
    predict_1d_answer = page.ask(exercises.PREDICT_1D)
    predict_1d_answer
    return (predict_1d_answer,)


@app.cell(hide_code=True)
def _(predict_1d_answer):
    page.feedback(exercises.PREDICT_1D, predict_1d_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Two inputs

    Each input gets a weight of its own. The sigmoid and the threshold stay as they are.

    $$z = w_0 x_0 + w_1 x_1 + b$$

    The boundary, where $z = 0$, is now a line. Think of the weights $(w_0, w_1)$ as an
    arrow: it stands square to that line and points towards class 1. In these data
    class 1 lies around $(20, 8)$ and class 0 around $(-10, -13)$.

    The dashed lines mark a probability of 90% for either class.

    **Try it.** The scale multiplies both weights and the bias at once. What does it
    change, and what does it leave alone?
    """)


@app.cell
def _():
    plane_data = sl.datasets.gaussian_classes(dimensions=2)

    def weight_sliders(w0, w1, b):
        return {
            "w0": Slider.between("Weight, w₀", -0.3, 0.3, 0.01, value=w0),
            "w1": Slider.between("Weight, w₁", -0.3, 0.3, 0.01, value=w1),
            "b": Slider.between("Bias, b", -5, 5, 0.25, value=b),
        }

    POINTS = Choice("Points", ["shown", "hidden"])
    plane_panel = page.controls(
        **weight_sliders(0.037, 0.085, 0.07),
        scale=Slider("Scale", [0.1, 0.2, 0.5, 1, 2, 5, 10], 1),
        points=POINTS,
    )
    plane_panel
    return POINTS, plane_data, plane_panel, weight_sliders


@app.cell
def _(plane_data, plane_panel):
    def _draw(w0, w1, b, scale, points):
        model = classifier([scale * w0, scale * w1], scale * b)
        return [
            sl.plot.decision_boundary(model, *plane_data, points=points == "shown"),
            f"{'The boundary is' if w0 or w1 else 'There is'} {model.boundary()}.",
        ]

    page.show(_draw, plane_panel)


@app.cell(hide_code=True)
def _():
    weights_answer = page.ask(exercises.WEIGHTS)
    weights_answer
    return (weights_answer,)


@app.cell(hide_code=True)
def _(weights_answer):
    page.feedback(exercises.WEIGHTS, weights_answer)


@app.cell(hide_code=True)
def _():
    boundary_2d_answer = page.ask(exercises.BOUNDARY_2D)
    boundary_2d_answer
    return (boundary_2d_answer,)


@app.cell(hide_code=True)
def _(boundary_2d_answer):
    page.feedback(exercises.BOUNDARY_2D, boundary_2d_answer)


@app.cell(hide_code=True)
def _():
    predict_2d_answer = page.ask(exercises.PREDICT_2D)
    predict_2d_answer
    return (predict_2d_answer,)


@app.cell(hide_code=True)
def _(predict_2d_answer):
    page.feedback(exercises.PREDICT_2D, predict_2d_answer)


@app.cell
def _():
    page.task(exercises.BEAT_80)


@app.cell
def _(weight_sliders):
    challenge_panel = page.controls(**weight_sliders(-0.1, 0.1, 0))
    challenge_panel
    return (challenge_panel,)


@app.cell
def _(challenge_panel, plane_data):
    def _draw(w0, w1, b):
        model = classifier([w0, w1], b)
        return [
            sl.plot.decision_boundary(model, *plane_data),
            exercises.BEAT_80.check(model, *plane_data),
        ]

    page.show(_draw, challenge_panel)


@app.cell
def _():
    page.solution(exercises.BEAT_80)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The same model in three dimensions

    Draw the probability as a height above each point $(x_0, x_1)$, and the sigmoid becomes
    a surface: a low plain and a high one, joined by a slope. The grey upright plane stands
    on the boundary. Seen from above, this is the flat picture again.

    **Try it.** Turn the view until you look along the grey plane. The surface then shows
    the S of the one-input sigmoid. Then look down from 90 degrees, and compare the two
    views side by side.
    """)


@app.cell
def _(POINTS, weight_sliders):
    surface_panel = page.controls(
        **weight_sliders(0.037, 0.085, 0.07),
        azimuth=Slider("Turn the view", range(-180, 180, 6), -42),
        elevation=Slider.between("Look down", 0, 90, 10, value=22),
        view=Choice("View", ["3-D", "side by side"]),
        points=POINTS,
    )
    surface_panel
    return (surface_panel,)


@app.cell
def _(plane_data, surface_panel):
    def _draw(w0, w1, b, view, points, **angles):
        draw = sl.plot.surface if view == "3-D" else sl.plot.surface_and_boundary
        model = classifier([w0, w1], b)
        return draw(model, *plane_data, points=points == "shown", **angles)

    page.show(_draw, surface_panel)


@app.cell(hide_code=True)
def _():
    views_answer = page.ask(exercises.VIEWS)
    views_answer
    return (views_answer,)


@app.cell(hide_code=True)
def _(views_answer):
    page.feedback(exercises.VIEWS, views_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## To remember

    - A score, the sigmoid and a threshold make a classifier.
    - The direction of the weights turns the boundary, and the bias slides it.
    - The overall size of the parameters sets how sure the model is, and changes no label.
    """)


if __name__ == "__main__":
    app.run()
