import hashlib
import json
import pickle
import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

import snapline as sl
from snapline.tables.embedding.pretrained import (
    NEEDED,
    Identity,
    find_again,
    find_encoder,
)


@pytest.fixture
def copy(encoders, tmp_path):
    return shutil.copytree(encoders["text"].folder, tmp_path / "encoder")


def edit(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_text()))))


def test_the_vectors_are_those_of_the_library(encoders):
    from sentence_transformers import SentenceTransformer

    texts = ["a short one", "and a text that is a good deal longer", "a short one"]
    expected = SentenceTransformer(str(encoders["text"].folder)).encode(texts)
    found = sl.Embedder().fit_transform(pd.DataFrame({"text": texts}))
    assert found.dtype == np.float32
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_pipeline_generalises_to_unseen_words(encoders):
    model = clone(make_pipeline(sl.Embedder(), sl.LogisticRegression()))
    model.fit(["dog", "cat", "horse", "car", "bus", "train"], [0, 0, 0, 1, 1, 1])
    model = pickle.loads(pickle.dumps(model))
    assert model.predict(["puppy", "tram"]).tolist() == [0, 1]
    assert len(model[0].get_feature_names_out()) == 384


def test_a_picture_is_the_same_in_any_form(encoders, tmp_path):
    pixels = np.random.default_rng(0).integers(256, size=(20, 30), dtype=np.uint8)
    Image.fromarray(pixels).save(path := tmp_path / "a.png")
    forms = [path, pixels, pixels / 255, Image.fromarray(pixels), 255 - pixels]
    X = sl.Embedder().fit_transform(forms)
    np.testing.assert_allclose(X[:4] @ X[0], 1, atol=1e-5)
    assert X[4] @ X[0] < 0.999
    with pytest.raises(ValueError, match=r"absent\.png \(no such file"):
        sl.Embedder().fit_transform([path, tmp_path / "absent.png"])


def test_an_empty_text_keeps_its_row(encoders):
    with pytest.warns(UserWarning, match="2 empty texts, at `0` and `2`"):
        X = sl.Embedder().fit_transform([None, "word", " "])
    assert np.array_equal(X[0], X[2])
    assert X[0] @ X[1] < 0.9


def test_an_encoder_of_the_wrong_kind(encoders):
    with pytest.raises(ValueError, match="does not take texts"):
        sl.Embedder("facebook/dinov2-small").fit_transform(["word"])


def test_a_changed_encoder_is_refused(copy):
    embedder = sl.Embedder(copy).fit(["word"])
    edit(copy / "config.json", lambda config: config | {"layer_norm_eps": 0.1})
    with pytest.raises(ValueError, match="differs from"):
        embedder.transform(["word"])


@pytest.mark.parametrize("route", ["config.json", "modules.json"])
def test_an_encoder_s_own_code_is_never_run(copy, tmp_path, route):
    (copy / "own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    if route == "modules.json":
        edit(copy / route, lambda modules: [modules[0] | {"type": "own.Model"}])
    else:
        classes = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
        own = {"model_type": "own", "auto_map": classes}
        edit(copy / route, lambda config: config | own)
    with pytest.raises(ValueError, match="code of its own"):
        sl.Embedder(copy).fit_transform(["word"])
    assert not (tmp_path / "ran").exists()


def test_pickled_or_damaged_weights_are_refused(copy):
    (weights := copy / "model.safetensors").write_bytes(b"cut off")
    with pytest.raises(ValueError, match="cannot be loaded"):
        sl.Embedder(copy).fit_transform(["word"])
    weights.rename(copy / "pytorch_model.bin")
    with pytest.raises(ValueError, match="safetensors"):
        sl.Embedder(copy).fit(["word"])


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.mark.parametrize("route", ["index", "setting"])
def test_a_pickle_under_another_name_is_never_opened(copy, tmp_path, route):
    import torch

    torch.save({"a": Trap(tmp_path / "ran")}, copy / "adapter_model.bin")
    allow = {"model_args": {"weights_only": False}}
    edit(copy / "sentence_bert_config.json", lambda config: config | allow)
    if route == "index":
        (copy / "model.safetensors").rename(copy / "unused.safetensors")
        index = {"metadata": {}, "weight_map": {"a": "adapter_model.bin"}}
        (copy / "model.safetensors.index.json").write_text(json.dumps(index))
    else:
        setting = {"transformers_weights": "adapter_model.bin"}
        edit(copy / "config.json", lambda config: config | setting)
    with pytest.raises(ValueError, match="Pickled weights"):
        sl.Embedder(copy).fit_transform(["word"])
    assert not (tmp_path / "ran").exists()


def test_weights_that_lack_a_layer_are_refused(copy):
    edit(copy / "config.json", lambda config: config | {"num_hidden_layers": 7})
    with pytest.raises(ValueError, match="weights lack"):
        sl.Embedder(copy).fit_transform(["word"])


def test_a_folder_that_is_no_encoder(encoders, tmp_path):
    for folder, reason in [(tmp_path, "no config"), (tmp_path / "a", "no such folder")]:
        with pytest.raises(ValueError, match=reason):
            sl.Embedder(folder).fit(["word"])


def test_files_that_decide_nothing_may_differ(copy):
    def checksum_of_every_file():  # as older model files record it
        paths = (path for path in copy.rglob("*") if path.suffix in NEEDED)
        whole = hashlib.sha256()
        for name in sorted(path.relative_to(copy).as_posix() for path in paths):
            whole.update(
                name.encode() + hashlib.sha256((copy / name).read_bytes()).digest()
            )
        return Identity(str(copy), None, whole.hexdigest())

    saved = [find_encoder(copy).identity, checksum_of_every_file()]
    (copy / "data_config.json").write_text("[]")
    saved.append(checksum_of_every_file())
    (copy / "LICENSE.txt").write_text("free")
    assert {find_again(each).identity for each in saved} == {saved[0]}
    edit(copy / "1_Pooling" / "config.json", lambda config: config | {"other": 1})
    with pytest.raises(ValueError, match="differs from"):
        find_again(saved[2])
