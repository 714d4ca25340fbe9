"""Small real probes, from the command line."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw
from typer.testing import CliRunner

import snapline as sl
from snapline.cli import app
from snapline.tables.embedding import pretrained

TOPICS = {
    "animal": ["dog", "cat", "horse", "rabbit", "sheep", "tiger"],
    "food": ["pizza", "soup", "salad", "cake", "sandwich", "curry"],
    "vehicle": ["car", "bus", "truck", "train", "bicycle", "van"],
}
FRAMES = ["we saw a {} today", "is that your {} there", "what a fine {} it is"]


@pytest.fixture(autouse=True)
def tickets(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [
        (frame.format(word), topic)
        for topic, words in TOPICS.items()
        for word in words
        for frame in FRAMES
    ]
    frame = pd.DataFrame(rows, columns=["text", "topic"])
    frame.loc[4, "text"] = ""
    frame.to_csv("tickets.csv", index=False)
    return frame


def run(line, status=0):
    result = CliRunner().invoke(app, line, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def test_a_text_probe(encoders):
    fit = "fit tickets.csv --target topic --embed text --save m.json --report r.html"
    result = json.loads(run(f"{fit} --json").stdout)
    assert result["rows"] == 54
    assert result["scores"]["accuracy"] > 0.9
    assert "line 6 of tickets.csv" in result["notes"][0]
    saved = json.loads(Path("m.json").read_text())["columns"][0]["encoder"]
    assert saved["revision"] == encoders["text"].folder.name

    Path("new.csv").write_text('text\nmy lion\n""\nsome pasta\na motorbike\n')
    assert "line 3" in run("predict m.json new.csv --out p.csv --top-k 2").stderr
    out = pd.read_csv("p.csv").drop(1)
    assert out["top_1"].tolist() == out["prediction"].tolist() == [*TOPICS]
    assert (out["top_1_probability"] > out["top_2_probability"]).all()
    assert sl.load("m.json").predict(["a zebra"]).tolist() == ["animal"]
    assert "1 to 3" in run("predict m.json new.csv --out p.csv --top-k 4", 2).stderr


def test_texts_that_the_encoder_cuts_are_counted(encoders):
    # Each word is one token, and two more mark the start and the end.
    texts = [
        f"{word} " * count for word in ("dog", "car") for count in (1, 2, 254, 255)
    ]
    table = pd.DataFrame({"text": texts, "kind": ["pet"] * 4 + ["thing"] * 4})
    notes = sl.fit(table, "kind", embed="text").record.notes
    [note] = [each for each in notes if "256 tokens" in each]
    assert "the end of 2 texts: row 4" in note


def test_an_encoder_may_move_but_not_change(encoders):
    shutil.copytree(encoders["text"].folder, "here")
    run("fit tickets.csv --target topic --encoder here --save m.json")
    Path("here").rename("there")
    assert "--encoder" in run("evaluate m.json tickets.csv", 2).stderr
    run("evaluate m.json tickets.csv --encoder there")
    Path("there/vocab.txt").write_text("changed")
    assert "differs" in run("evaluate m.json tickets.csv --encoder there", 2).stderr


@pytest.mark.parametrize("option", ["embed", "ngrams"])
def test_text_and_ordinary_columns_both_count(encoders, tickets, option):
    frame = pd.concat([tickets.drop(4)] * 3, ignore_index=True)
    rng = np.random.default_rng(0)
    frame["size"], frame["shop"] = rng.normal(size=159), rng.choice(["a", "b"], 159)
    is_food = frame.pop("topic") == "food"
    frame["price"] = 2 * frame["size"] + 5 * is_food + 3 * (frame["shop"] == "b")
    model = sl.fit(frame, "price", **{option: "text"})
    assert model.scores["r2"] > 0.97
    assert model.coef[0, model.term_names.index("size")] == pytest.approx(2, abs=0.05)
    assert "text[" not in str(model)


def test_without_the_extra_text_is_n_grams(monkeypatch, tickets):
    monkeypatch.setattr(pretrained, "is_installed", lambda: False)
    fit = "fit tickets.csv --target topic --embed text"
    screen = " ".join(run(f"{fit} --save m.json").stdout.split())
    assert "word and character n-grams: an encoder needs the `embed` extra" in screen
    assert sl.load("m.json").predict(["RABBITS", "two sandwiches"]).tolist() == [
        "animal",
        "food",
    ]
    assert "extra" in run(f"{fit} --encoder some/model", 2).stderr
    with pytest.warns(UserWarning, match="needs the `embed` extra"):
        sl.fit(tickets, "topic", embed="text")


def test_free_text_needs_no_option_and_no_heavy_import():
    code = """import sys, snapline as sl
assert "n-grams" in str(sl.fit("tickets.csv", "topic"))
assert not {"sklearn", "torch"} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("form", [pd.Series, np.array, lambda x: pd.array(x, "string")])
def test_texts_come_in_any_one_column(form):
    model = sl.fit("tickets.csv", "topic")
    with pytest.warns(UserWarning, match="item 1"):
        predicted = model.predict(form(["a rabbit", None, "a sandwich"]))
    assert predicted[::2].tolist() == ["animal", "food"]


def test_names_are_not_free_text(tickets):
    tickets["who"] = [f"Doe, Mr. John Smith {'I' * (i + 1)}" for i in range(54)]
    uses = {use.name: use.role for use in sl.fit(tickets, "topic").record.columns}
    assert uses == {"text": "text", "who": "left out"}


def draw(path, shape, seed):
    rng = np.random.default_rng(seed)
    x, y, size = *rng.integers(2, 26, 2), rng.integers(24, 36)
    picture = Image.new("RGB", (64, 64), "white")
    colour = tuple(rng.integers(160, size=3).tolist())
    getattr(ImageDraw.Draw(picture), shape)([x, y, x + size, y + size], colour)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    picture.save(path)


def test_a_picture_probe(encoders):
    for seed in range(16):
        shape = ["ellipse", "rectangle"][seed % 2]
        draw(f"shapes/{shape}/{seed}.{'PNG' if seed else 'jpg'}", shape, seed)
    draw("shapes/loose.png", "ellipse", 0)
    faults = ["ellipse/00 broken.png", "ellipse/notes.txt", "rectangle/._1.PNG"]
    for name in faults:
        Path("shapes", name).write_text("not a picture")
    Path("shapes/triangle").mkdir()
    result = json.loads(run("fit shapes --save m.json --report r.html --json").stdout)
    assert (result["rows"], result["classes"]) == (16, ["ellipse", "rectangle"])
    assert result["scores"]["accuracy"] > 0.9
    for name in [*faults, "loose.png", "triangle"]:
        assert name in " ".join(result["notes"])
    assert json.loads(run("evaluate m.json shapes --json").stdout)["rows"] == 16

    draw("new/a.png", "rectangle", 100)
    Path("new/b.png").touch()
    draw("new/c.png", "ellipse", 101)
    assert "b.png" in run("predict m.json new --out p.csv").stderr
    out = pd.read_csv("p.csv", keep_default_na=False)
    assert out["file"].tolist() == ["new/a.png", "new/b.png", "new/c.png"]
    assert out["prediction"].tolist() == ["rectangle", "", "ellipse"]
    run("predict m.json new/* --out q.csv")
    assert Path("q.csv").read_text() == Path("p.csv").read_text()
    model = sl.load("m.json")
    assert model.predict("new/c.png").tolist() == ["ellipse"]
    with pytest.warns(UserWarning, match="b.png"):
        assert model.predict(["new/b.png"]).tolist() == [None]

    # A table names the same pictures, from its own folder.
    files = [path.relative_to("shapes") for path in Path("shapes").glob("*/[0-9]*")]
    rows = {"photo": files, "shape": [path.parts[0] for path in files]}
    pd.DataFrame(rows).to_csv("shapes/list.csv", index=False)
    listed = sl.fit("shapes/list.csv", "shape", embed="photo")
    assert listed.record.rows_used == 16
    assert listed.predict("new/a.png").tolist() == ["rectangle"]


def test_a_picture_model_takes_pillow_images(encoders):
    for shape in ("ellipse", "rectangle"):
        for seed in range(5):
            draw(Path(f"shapes/{shape}/{seed}.png"), shape, seed)
    model, paths = sl.fit("shapes"), sorted(Path("shapes").glob("*/0.png"))
    images, expected = [*map(Image.open, paths)], model.predict_proba(paths)
    np.testing.assert_allclose(model.predict_proba(images), expected, 1e-4)
    np.testing.assert_allclose(model.predict_proba(images[1]), expected[1:], 1e-4)
    with pytest.warns(UserWarning, match=r"item 0 \(no such file\)"):
        found = model.predict(["gone.png", images[0]])
    assert found.tolist() == [None, model.predict(paths)[0]]


def test_copied_texts_do_not_make_noise_look_predictable():
    rng = np.random.default_rng(0)
    texts = [" ".join(map(str, rng.integers(10**5, size=6))) for _ in range(100)]
    frame = pd.DataFrame({"text": texts, "kind": rng.choice(["a", "b"], 100)})
    model = sl.fit(pd.concat([frame] * 3), "kind", ngrams="text")
    assert model.scores["accuracy"] < 0.7  # chance is 0.5, and by heart is 1


def test_stock_phrases_are_learnt_and_not_held_out():
    phrases = ["lost card", "late fee", "new pin", "no cash", "big bill", "old app"]
    frame = pd.DataFrame({"text": phrases * 20, "kind": ["a", "b"] * 60})
    assert sl.fit(frame, "kind", ngrams="text").scores["accuracy"] == 1


@pytest.mark.slow
def test_copied_pictures_do_not_make_noise_look_predictable(encoders):
    for seed in range(20):  # both classes are drawn alike, so chance is 0.5
        for copy in "xyz":
            draw(f"noise/{'ab'[seed % 2]}/{seed}{copy}.png", "ellipse", 100 + seed)
    model = sl.fit("noise")
    assert model.record.rows_used == 60
    assert model.scores["accuracy"] < 0.8
    assert "40 rows equal to another" in " ".join(model.record.notes)


@pytest.mark.parametrize(
    ("files", "reason"),
    [(["a.png"], "one subfolder"), (["train/a/1.png", "test/a/1.png"], "not classes")],
)
def test_folders_that_give_no_classes(files, reason):
    for name in files:
        draw(f"photos/{name}", "ellipse", 0)
    assert reason in run("fit photos", 2).stderr


@pytest.mark.parametrize(("cats", "dog"), [(6, "1.heic"), (6, "1.jpg"), (2, "1.jpg")])
def test_a_refusal_names_the_files_that_were_left_out(encoders, cats, dog):
    for seed in range(cats):
        draw(f"photos/cat/{seed}.png", "ellipse", seed)
    Path("photos/dog").mkdir()
    Path("photos/dog", dog).write_text("no picture")
    assert f"dog/{dog}" in run("fit photos", 2).stderr


def test_evaluate_names_the_pictures_when_it_can_read_none(encoders):
    for seed in range(8):
        draw(f"photos/{'ab'[seed % 2]}/{seed}.png", "ellipse", seed)
    model = sl.fit("photos")
    Path("later/a").mkdir(parents=True)
    Path("later/a/1.png").write_text("no picture")
    with pytest.raises(ValueError, match=r"No row of later .*a/1.png \(not a picture"):
        model.evaluate("later")


def test_stored_embeddings():
    y = np.arange(60) % 3
    np.save("X.npy", np.eye(3)[y] + np.random.default_rng(0).normal(0, 0.1, (60, 3)))
    np.savetxt("y.txt", y)
    assert "--labels" in run("fit X.npy", 2).stderr
    run("fit X.npy --labels y.txt --save m.json")
    run("predict m.json X.npy --out p.csv")
    assert pd.read_csv("p.csv")["prediction"].tolist() == y.tolist()
    result = run("evaluate m.json X.npy --labels y.txt --json")
    assert json.loads(result.stdout)["scores"]["accuracy"] == 1
