"""Made-up messages to a bank, and one linear predictor on two kinds of features."""

from typing import Any

import numpy as np
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline

from snapline import LogisticRegression, plot
from snapline.lessons.views import table

TRAINING = {
    "lost card": [
        "I lost my card",
        "My card was stolen on the train",
        "I cannot find my card anywhere",
        "Someone took my wallet with the card in it",
        "I left my card in a taxi",
        "Please block my card, it has gone",
    ],
    "travel": [
        "Can I pay abroad?",
        "What is the exchange rate for euros?",
        "I am going on holiday to Spain",
        "Is there a fee for foreign currency?",
        "Will my card work in another country?",
        "I need dollars for my trip",
    ],
    "login": [
        "I forgot my password",
        "I cannot log in to the app",
        "How do I reset my passcode?",
        "The website says my username is wrong",
        "I am locked out of my account",
        "The app will not accept my code",
    ],
}
# These ask the same things in other words.
NEW = {
    "lost card": [
        "A thief ran off with the purse",
        "How do I report a missing Visa?",
        "I think it fell out of my pocket",
        "Pickpocketed at the market",
    ],
    "travel": [
        "How many yen to the pound?",
        "Flying to Mexico next week",
        "Do the cash machines overseas charge?",
        "I want to buy Swiss francs",
    ],
    "login": [
        "Sign-in keeps failing",
        "Is there a way to recover credentials?",
        "Authentication error on every attempt",
        "Unable to access online banking",
    ],
}


def examples(messages: dict[str, list[str]]) -> tuple[list[str], list[str]]:
    """Return the texts, and the topic of each."""
    topics = [topic for topic, texts in messages.items() for _ in texts]
    return [text for texts in messages.values() for text in texts], topics


def compare(features: Any) -> list[Any]:
    """Train softmax on what a transformer makes of the messages, and show new ones."""
    (texts, topics), (new, truth) = examples(TRAINING), examples(NEW)
    model = make_pipeline(features, LogisticRegression(C=10)).fit(texts, topics)
    predicted = model.predict(new)
    right = predicted == np.array(truth)

    X = model[0].transform(texts + new)
    flat = PCA(2, random_state=0).fit_transform(X)
    ax = plot.classes(flat, topics + truth)
    ax.set(xlabel="Direction of most spread", ylabel="Second direction")
    ax.set_title(f"All {len(flat)} messages: {X.shape[1]} features, seen flat", size=11)
    rows = [
        [text, topic, guess if guess == topic else f"**{guess}** (wrong)"]
        for text, topic, guess in zip(new, truth, predicted, strict=True)
    ]
    return [
        ax,
        f"Right on {model.score(texts, topics):.0%} of the training messages, and on "
        f"**{right.sum()} of {len(new)}** new ones.",
        table(["New message", "Topic", "Predicted"], rows),
    ]
