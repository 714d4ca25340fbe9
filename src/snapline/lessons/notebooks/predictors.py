import marimo

__generated_with = "0.26.1"
app = marimo.App(app_title="Linear predictors in general")

with app.setup:
    from functools import lru_cache

    import marimo as mo
    import numpy as np
    from sklearn.feature_extraction.text import CountVectorizer

    import snapline as sl
    from snapline.datasets.fashion import FASHION_MNIST_CLASSES
    from snapline.layers import SGD, Adam, Dense, Input, Sequential
    from snapline.lessons import page, probe, views
    from snapline.lessons.controls import Choice, Slider
    from snapline.lessons.exercises import predictors as exercises


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    # 4. Linear predictors in general

    Every model so far took a weighted sum of features. This lesson puts that idea in its
    setting, takes it from two classes to many, and ends by reading handwritten digits.

    ## Four kinds of data

    The kind of the column that you predict decides the task. To predict an amount is
    **regression**, and to predict a label is **classification**.
    """)


@app.cell
def _():
    page.show(sl.plot.data_kinds)


@app.cell(hide_code=True)
def _():
    column_kinds_answer = page.ask(exercises.COLUMN_KINDS)
    column_kinds_answer
    return (column_kinds_answer,)


@app.cell(hide_code=True)
def _(column_kinds_answer):
    page.feedback(exercises.COLUMN_KINDS, column_kinds_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Five parts of a learning problem

    Any learning problem can be set out in five parts, whose initials spell **TEFPA**: the
    task, the experience, the function space, the performance measure and the algorithm.
    """)


@app.cell
def _():
    page.show(sl.plot.five_parts)


@app.cell(hide_code=True)
def _():
    five_parts_answer = page.ask(exercises.FIVE_PARTS)
    five_parts_answer
    return (five_parts_answer,)


@app.cell(hide_code=True)
def _(five_parts_answer):
    page.feedback(exercises.FIVE_PARTS, five_parts_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    When the experience includes the right answers, the learning is **supervised**, as it is
    in all these lessons. **Clustering** has only the inputs. It can find groups, but
    nothing tells it what they mean.
    """)


@app.cell
def _():
    page.show(lambda: views.with_and_without_labels(*sl.datasets.gaussian_classes()))


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Parameters are knobs

    A function space is a formula with knobs, its **parameters**. Each setting of the knobs
    picks one function, and learning is the search for a good setting.

    **Try it.** Turn $a$ and $b$ for the line, and then for the parabola. Both are linear
    *in the parameters*: the parabola just uses the feature $x^2$.
    """)


@app.cell
def _():
    knobs_panel = page.controls(
        a=Slider.between("a", -4, 4, 0.25, value=1),
        b=Slider.between("b", -3.5, 3.5, 0.25, value=2),
        shape=Choice("Function space", ["ax + b", "ax² + b"]),
    )
    knobs_panel
    return (knobs_panel,)


@app.cell
def _(knobs_panel):
    page.show(
        lambda a, b, shape: sl.plot.knobs(a, b, power=2 if "²" in shape else 1),
        knobs_panel,
    )


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    The bias is no special kind of knob. Give every example one more feature that is always
    1, and the bias is simply its weight:

    $$w_0 x_0 + w_1 x_1 + b = (w_0, w_1, b) \cdot (x_0, x_1, 1)$$

    ## From a score to a label

    With two classes, one score is enough. Turn it into a probability and compare that with
    a **threshold**. A lower threshold finds more of class 1 and raises more false alarms.

    **Try it.** Leave the score at 1, and raise the threshold until the label changes.
    """)


@app.cell
def _():
    label_panel = page.controls(
        score=Slider.between("Score, z", -5, 5, 0.25, value=1),
        threshold=Slider.between("Threshold", 0.05, 0.95, 0.05, value=0.5),
    )
    label_panel
    return (label_panel,)


@app.cell
def _(label_panel):
    page.show(sl.plot.score_to_label, label_panel)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    At a threshold of 0.5 the probability is not needed, because the **sign** of the score
    decides. The two labels can be written in three ways, and snapline takes any of them.

    | Score | As 0 and 1 | As a sign | As a boolean |
    |:--|--:|--:|--:|
    | $z < 0$ | 0 | −1 | False |
    | $z \ge 0$ | 1 | +1 | True |
    """)


@app.cell(hide_code=True)
def _():
    sign_rule_answer = page.ask(exercises.SIGN_RULE)
    sign_rule_answer
    return (sign_rule_answer,)


@app.cell(hide_code=True)
def _(sign_rule_answer):
    page.feedback(exercises.SIGN_RULE, sign_rule_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Activations

    An **activation** is a function applied to the score. The sigmoid runs from 0 to 1, and
    **tanh** from −1 to 1, to suit the two kinds of label. They are the same curve on
    different scales:

    $$\frac{1 + \tanh z}{2} = \sigma(2z)$$

    **Try it.** Read "tanh as P" at $z = 1$, and then the sigmoid at $z = 2$.
    """)


@app.cell
def _():
    activation_panel = page.controls(z=Slider.between("Score, z", -5, 5, 0.25, value=1))
    activation_panel
    return (activation_panel,)


@app.cell
def _(activation_panel):
    page.show(lambda z: sl.plot.activations(score=z), activation_panel)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Many classes

    With $K$ classes, each class has its own weights and bias, and so its own score $z_k$.
    **Softmax** turns the scores into probabilities that add up to 1:

    $$p_k = \frac{e^{z_k}}{e^{z_1} + \dots + e^{z_K}}$$

    The class with the highest score, the **argmax**, is the prediction. **Top-k** offers
    the $k$ highest. A label is written either as a number from 1 to $K$ (Python counts from
    0) or **one-hot**, as $K$ zeros with a 1 in that class's place.

    **Try it.** Raise one score, and the others lose. Raise all by 1, and nothing changes.
    """)


@app.cell
def _():
    ANIMALS = ["cat", "dog", "owl", "fox"]

    softmax_panel = page.controls(
        **{
            name: Slider.between(f"Score for {name}", -5, 5, 0.5, value=score)
            for name, score in zip(ANIMALS, [1, 2, -1, 0], strict=True)
        }
    )
    softmax_panel
    return ANIMALS, softmax_panel


@app.cell
def _(ANIMALS, softmax_panel):
    def _draw(**by_name):
        scores = np.array(list(by_name.values()))
        best, second = np.argsort(-scores, kind="stable")[:2]
        one_hot = np.eye(len(scores), dtype=int)[best].tolist()
        return [
            sl.plot.softmax(scores, ANIMALS),
            f"The argmax is **{ANIMALS[best]}**: label {best + 1} of 4, or {one_hot} "
            f"one-hot. The top 2 are {ANIMALS[best]} and {ANIMALS[second]}.",
        ]

    page.show(_draw, softmax_panel)


@app.cell(hide_code=True)
def _():
    softmax_answer = page.ask(exercises.SOFTMAX)
    softmax_answer
    return (softmax_answer,)


@app.cell(hide_code=True)
def _(softmax_answer):
    page.feedback(exercises.SOFTMAX, softmax_answer)


@app.cell(hide_code=True)
def _():
    top_k_answer = page.ask(exercises.TOP_K)
    top_k_answer
    return (top_k_answer,)


@app.cell(hide_code=True)
def _(top_k_answer):
    page.feedback(exercises.TOP_K, top_k_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## The Keras way

    Neural-network libraries call a linear predictor a **dense layer**. This Keras script
    classifies pictures of 28 × 28 = 784 pixels, and snapline runs it as it stands:

    ```python
    from snapline.layers import Dense, Input, Sequential

    model = Sequential()
    model.add(Input(shape=784))
    model.add(Dense(10, activation="softmax"))
    model.compile(
        loss="categorical_crossentropy", metrics=["accuracy"], optimizer="adam"
    )
    model.summary()  # 784 * 10 weights + 10 biases = 7,850 parameters
    history = model.fit(x, y, validation_data=(x_val, y_val), epochs=20)
    probabilities = model.predict(x_test)
    ```

    `Dense` is the function space, `loss` the performance measure, and `optimizer` the
    algorithm. **Adam** is gradient descent on small batches of rows, with a step size for
    each weight. The **validation** data are scored after every epoch and never trained on.

    We use smaller pictures: scikit-learn's handwritten digits, from E. Alpaydin and
    C. Kaynak. There are 1,400 to train on and 397 for validation, with one-hot labels.
    """)


@app.cell
def _():
    digits, validation_digits = exercises.digits()
    page.show(lambda: views.samples(digits[0], digits[1].argmax(axis=1), range(10)))
    return digits, validation_digits


@app.cell(hide_code=True)
def _():
    keras_script_answer = page.ask(exercises.KERAS_SCRIPT)
    keras_script_answer
    return (keras_script_answer,)


@app.cell(hide_code=True)
def _(keras_script_answer):
    page.feedback(exercises.KERAS_SCRIPT, keras_script_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Read what it learned

    Each class has one weight for each pixel, so its weights make a picture. Ink on a red
    pixel raises that class's score, and ink on a blue one lowers it.

    Keras starts from random weights, which speckle the pictures of your own run. Here we
    start from zero and take plain gradient steps, which leaves them clean.

    **Try it.** Train for longer. The first pictures look like average digits. Later ones
    pick out the pixels that tell a digit from its look-alikes.
    """)


@app.function
def trained(examples, validation, epochs, optimizer):
    model = Sequential()
    model.add(Input(shape=examples[0].shape[1]))
    model.add(Dense(10, activation="softmax", kernel_initializer="zeros"))
    model.compile(
        loss="categorical_crossentropy", metrics=["accuracy"], optimizer=optimizer
    )
    history = model.fit(*examples, validation_data=validation, epochs=epochs, verbose=0)
    return model, history


@app.cell
def _(digits, validation_digits):
    @lru_cache
    def trained_on_digits(epochs):
        return trained(digits, validation_digits, epochs, SGD(0.1, random_state=0))

    epochs_panel = page.controls(
        epochs=Slider("Epochs", [1, 2, 5, 10, 20, 50, 100], 5),
        metric=Choice("History of", ["accuracy", "loss"]),
    )
    epochs_panel
    return epochs_panel, trained_on_digits


@app.cell
def _(epochs_panel, trained_on_digits):
    def _draw(epochs, metric):
        model, history = trained_on_digits(epochs)
        return [
            sl.plot.weight_images(model, names=exercises.DIGIT_NAMES),
            sl.plot.history(history, metric),
        ]

    page.show(_draw, epochs_panel)


@app.cell(hide_code=True)
def _():
    reading_answer = page.ask(exercises.READING)
    reading_answer
    return (reading_answer,)


@app.cell(hide_code=True)
def _(reading_answer):
    page.feedback(exercises.READING, reading_answer)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Larger pictures: Fashion-MNIST

    Fashion-MNIST, by Xiao, Rasul and Vollgraf, has pictures of ten kinds of clothing, each
    of 784 pixels. The button trains the same model with Adam for 20 epochs on 50,000 of them, and
    validates on 10,000 more. Keras reaches an accuracy of about 0.85.

    This step may need the internet: it downloads 30 MB, once.
    """)


@app.cell
def _():
    fashion_button = page.button("Fetch Fashion-MNIST and train")
    fashion_button
    return (fashion_button,)


@app.cell
def _(fashion_button):
    def _train():
        try:
            (x, labels), _ = sl.datasets.fashion_mnist()
        except OSError as error:
            return f"The pictures could not be fetched. {error}"
        y = np.eye(10)[labels]
        sets = (x[:50000], y[:50000]), (x[50000:], y[50000:])
        _, history = trained(*sets, 20, Adam(random_state=0))
        brief, _ = trained(*sets, 1, SGD(0.003, random_state=0))
        return [
            views.samples(x, labels, FASHION_MNIST_CLASSES),
            sl.plot.history(history, "accuracy"),
            "Adam gives large weights to pixels that are rarely inked, and those hide the "
            "shapes. One epoch of plain gradient descent is less accurate, but shows them:",
            sl.plot.weight_images(brief, names=FASHION_MNIST_CLASSES),
        ]

    page.when_pressed(fashion_button, _train)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    ## Better features: a frozen encoder

    A linear predictor on pixels has one template for each class. Move the digit a little,
    and the template no longer fits. The remedy is that of lesson 1, where powers of $x$ let
    a linear model follow a wave: give it better features.

    An **encoder** is a large network, already trained on a great many pictures or texts,
    that turns each input into a few hundred numbers that describe it:

    $$\text{input} \xrightarrow{\ \text{encoder}\ } \text{features} \xrightarrow{\ \text{linear predictor}\ } \text{scores} \xrightarrow{\ \text{softmax}\ } \text{probabilities}$$

    Training **end to end** adjusts every weight on that path. A **frozen** encoder is left
    as it is, and only the linear predictor is trained, exactly as in this lesson.

    | | Frozen encoder | End to end |
    |:--|:--|:--|
    | Weights to learn | Thousands | Millions or more |
    | The encoder runs | Once for each example | In every epoch |
    | Labelled examples needed | Often a few hundred | Usually far more |
    | The features | Stay general | Adapt to the task |

    ## A linear probe: raw features against embeddings

    A linear predictor on a frozen encoder is called a **linear probe**, and the encoder's
    numbers are an **embedding**. To see what they add, we sort made-up messages to a bank
    into three topics, with six examples of each, such as "I lost my card" and "I forgot my
    password". The new messages were written to ask the same things in other words.

    First the raw features: one count for each word of the training messages. A word that
    the model has never met counts for nothing, so "thief" says no more than "yen".
    """)


@app.cell
def _():
    def _on_words():
        return probe.compare(CountVectorizer())

    page.show(_on_words)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    **Try it.** The button swaps the word counts for embeddings. The messages, the labels
    and the softmax stay the same. Watch the topics draw apart: the encoder has already
    learned which words mean alike, so straight boundaries are enough.

    It needs snapline's `embed` extra, and downloads the encoder (90 MB), once.
    """)


@app.cell
def _():
    encoder_button = page.button("Fetch the encoder and train a probe")
    encoder_button
    return (encoder_button,)


@app.cell
def _(encoder_button):
    def _on_embeddings():
        try:
            return probe.compare(sl.Embedder())
        except ValueError as error:
            return str(error)

    page.when_pressed(encoder_button, _on_embeddings)


@app.cell(hide_code=True)
def _():
    mo.md(r"""
    These messages are as hard as can be for word counts. With thousands of examples most
    words have been met, and the gap narrows. On data of your own, a probe is one command:
    `snapline fit tickets.csv --target topic --embed text`, or `snapline fit photos/` with a
    subfolder for each class.

    ## To remember

    - A linear predictor turns features into scores, and an activation turns those into
      probabilities.
    - Two classes need one score and a threshold. More need a score each and an argmax.
    - The predictor is only as good as its features, and a frozen encoder supplies good ones.
    """)


if __name__ == "__main__":
    app.run()
