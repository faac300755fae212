import numpy as np
import pytest
import torch
from PIL import Image

from archspec import ArchspecError
from archspec.data import Loader, Preprocessing
from archspec.data.images import read_image, size_of
from archspec.data.loader import Request
from archspec.data.samples import Files


def batch_of(paths, shape=(3, 4, 4)):
    files = Files(torch.zeros(len(paths), dtype=torch.long), [str(path) for path in paths])
    preprocessing = Preprocessing.of(shape, {})
    images = Loader(files, preprocessing).load(Request(torch.arange(len(paths)))).images
    return preprocessing.normalise(images)


@pytest.mark.parametrize("level", [32768, 100])
@pytest.mark.parametrize("suffix", ["png", "tiff", "pgm"])
def test_sixteen_bits_keep_their_depth(tmp_path, level, suffix):
    Image.fromarray(np.full((6, 6), level, np.uint16)).save(path := tmp_path / f"deep.{suffix}")
    torch.testing.assert_close(batch_of([path]), torch.full((1, 3, 4, 4), level / 65535))


def test_exif_orientation_is_applied(tmp_path):
    pixels = np.zeros((2, 4), np.uint8)
    pixels[:, :2] = 255  # stored on the left; orientation 6 turns that to the top
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(pixels).save(tmp_path / "turned.jpg", exif=exif, quality=100)
    upright = read_image(tmp_path / "turned.jpg")
    assert upright.size == (2, 4)
    assert (np.asarray(upright) > 128).all(axis=1).tolist() == [True, True, False, False]


def test_every_mode_joins_one_batch_with_its_colours(tmp_path):
    Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(tmp_path / "1.jpg", quality=100)
    for name, index in (("2.png", 0), ("3.png", 1)):
        palette = Image.new("P", (5, 9), index)
        palette.putpalette([0, 0, 255, 0, 255, 0])
        palette.save(tmp_path / name, transparency=1)
    Image.new("L", (4, 4), 51).save(tmp_path / "4.png")
    Image.new("I;16", (4, 4), 32768).save(tmp_path / "5.png")
    Image.new("1", (4, 4), 1).save(tmp_path / "6.bmp")
    colours = batch_of(sorted(tmp_path.iterdir())).mean((2, 3))
    expected = [[1, 0, 0], [0, 0, 1], [1, 1, 1], [0.2] * 3, [0.5] * 3, [1, 1, 1]]
    torch.testing.assert_close(colours, torch.tensor(expected), atol=0.01, rtol=0)


def test_colour_becomes_luminance_for_one_channel(tmp_path):
    Image.new("RGB", (4, 4), (255, 0, 0)).save(tmp_path / "red.png")
    assert batch_of([tmp_path / "red.png"], (1, 4, 4)).mean() == pytest.approx(0.299, abs=0.005)


@pytest.mark.parametrize("content", [b"", b"text", b"%!PS-Adobe-3.0\n%%BoundingBox: 0 0 1 1\n"])
def test_a_file_that_is_no_image_is_named(tmp_path, content):
    (tmp_path / "fake.jpg").write_bytes(content)
    with pytest.raises(ArchspecError, match=r"fake\.jpg is not an image"):
        read_image(tmp_path / "fake.jpg")


@pytest.mark.parametrize("suffix", ["jpg", "png"])
def test_a_large_image_shrinks_no_further_than_asked(tmp_path, suffix):
    Image.new("RGB", (900, 600)).save(path := tmp_path / f"large.{suffix}")
    assert 100 <= min(size_of(read_image(path, at_least=100))) < 200
    assert size_of(read_image(path)) == (600, 900)


@pytest.mark.parametrize("size", [(451, 300), (300, 451), (250, 250), (90, 70)])
def test_preprocessing_equals_timms(size):
    timm_data = pytest.importorskip("timm.data")
    pixels = np.random.default_rng(0).integers(0, 256, (*size, 3), np.uint8)
    shared = {"mean": [0.4, 0.5, 0.6], "std": [0.1, 0.2, 0.3], "interpolation": "bicubic"}
    theirs = timm_data.create_transform(input_size=(3, 224, 224), crop_pct=0.95, **shared)
    ours = Preprocessing.of((3, 224, 224), {"fit": "crop", "centre": 0.95, **shared})
    torch.testing.assert_close(ours(Image.fromarray(pixels)), theirs(Image.fromarray(pixels)))
