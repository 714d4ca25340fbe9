import struct

import numpy as np
import pytest
from PIL import Image

from snapline.tables.embedding import pictures
from snapline.tables.embedding.pictures import UnreadablePicture, open_picture

GREY = np.random.default_rng(0).integers(256, size=(6, 9), dtype=np.uint8)
RGB = np.dstack([GREY] * 3)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("grey.png", GREY),
        ("colour.bmp", RGB),
        ("deep.png", GREY.astype(np.uint16) * 257),
        ("deep.tif", GREY.astype(np.uint16) * 257),
        ("deep.pgm", GREY.astype(np.uint16) * 257),
        ("float.tif", GREY.astype(np.float32) / 255),
        ("palette.gif", GREY),
        ("ink on nothing.png", np.dstack([0 * RGB, 255 - GREY])),
        ("grey ink on nothing.png", np.dstack([0 * GREY, 255 - GREY])),
    ],
)
def test_every_way_to_save_a_picture_gives_the_same_pixels(tmp_path, name, values):
    Image.fromarray(values).save(tmp_path / name)
    np.testing.assert_array_equal(open_picture(tmp_path / name), RGB)


@pytest.mark.parametrize(("orientation", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_a_turned_camera_is_undone(tmp_path, orientation, turns):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(np.rot90(GREY, turns)).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(open_picture(tmp_path / "a.png"), RGB)


def test_large_and_thin_pictures_are_cut_down():
    assert open_picture(Image.new("L", (3200, 1600))).size == (1600, 800)
    assert open_picture(Image.new("L", (2, 50_000))).size == (2, 20)


def test_faults_give_their_reason(tmp_path, monkeypatch):
    Image.fromarray(GREY).save(path := tmp_path / "a.png")
    whole = path.read_bytes()
    monkeypatch.setattr(pictures, "MOST_PIXELS", 50)
    with pytest.raises(UnreadablePicture, match="over 50 pixels"):
        open_picture(path)
    monkeypatch.undo()
    for data, reason in [(whole[:70], "damaged"), (b"%!PS-Adobe", "not a picture")]:
        path.write_bytes(data)
        with pytest.raises(UnreadablePicture, match=reason):
            open_picture(path)


def test_a_mistyped_tag_does_not_hide_the_picture_or_its_orientation(tmp_path):
    # The orientation, and a resolution that is text where a fraction belongs.
    tags = struct.pack("<HHII", 0x0112, 3, 1, 6) + struct.pack(
        "<HHI4s", 0x011A, 2, 3, b"72"
    )
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    Image.fromarray(RGB).save(tmp_path / "a.jpg", exif=exif)
    stored = np.asarray(Image.open(tmp_path / "a.jpg"))
    np.testing.assert_array_equal(
        open_picture(tmp_path / "a.jpg"), np.rot90(stored, -1)
    )
