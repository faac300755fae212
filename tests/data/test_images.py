import struct
import zlib

import numpy as np
import pytest
import torch
from PIL import Image

import archspec
from archspec import ArchspecError
from archspec.data import Loader, Preprocessing
from archspec.data.images import plain, read_image, size_of
from archspec.data.loader import Request
from archspec.data.samples import Files


def batch_of(paths, shape=(3, 4, 4)):
    files = Files(torch.zeros(len(paths), dtype=torch.long), [str(path) for path in paths])
    preprocessing = Preprocessing.of(shape, {})
    images = Loader(files, preprocessing).load(Request(torch.arange(len(paths)))).inputs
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


def write_deep_png(path, pixels):
    """Pillow cannot write 16-bit colours."""

    def chunk(kind, content):
        return (
            struct.pack(">I", len(content))
            + kind
            + content
            + struct.pack(">I", zlib.crc32(kind + content))
        )

    header = struct.pack(">IIBBBBB", pixels.shape[1], len(pixels), 16, 2, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in pixels)
    body = chunk(b"IHDR", header) + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + body)


@pytest.mark.parametrize("pretrained", [False, True])
def test_faint_sixteen_bit_colours_are_read_whole_and_learnt(tmp_path, train, tiny, pretrained):
    random = np.random.default_rng(0)
    for level in (60, 200):
        for index in range(20):
            pixels = level + random.integers(0, 20, (8, 8, 3))
            write_deep_png(path := tmp_path / f"data/{level}/{index}.png", pixels)
    assert (read_image(path) * 65535).round().permute(1, 2, 0).tolist() == pixels.tolist()
    weights = archspec.build(tiny).state_dict() if pretrained else None
    run = train(data=tmp_path / "data", weights=weights, epochs=6, lr=0.03, val_fraction=0.3)
    assert run.best["top1"] == 1 and run.preprocessing.std[0] < 0.002


@pytest.mark.parametrize(
    ("shape", "kind", "options", "message"),
    [
        ((5, 6, 6), np.uint8, {"photometric": "minisblack"}, "5 pages"),
        ((6, 6, 3), np.uint16, {"photometric": "rgb"}, "3 bands of 16 bits"),
        ((6, 6, 4), np.uint8, {"photometric": "rgb", "extrasamples": ["unspecified"]}, "4 bands"),
    ],
)
def test_a_tiff_that_cannot_be_read_whole_is_refused(tmp_path, shape, kind, options, message):
    pytest.importorskip("tifffile").imwrite(tmp_path / "a.tif", np.full(shape, 60, kind), **options)
    with pytest.raises(ArchspecError, match=message):
        read_image(tmp_path / "a.tif")


def test_a_fourth_band_is_learnt_or_refused(tmp_path, train):
    random = np.random.default_rng(0)
    for name, level in (("low", 30), ("high", 150)):
        (tmp_path / "data" / name).mkdir(parents=True)
        for index in range(20):
            pixels = random.integers(0, 100, (8, 8, 4)) + np.array([0, 0, 0, level])
            Image.fromarray(pixels.astype(np.uint8)).save(tmp_path / f"data/{name}/{index}.tif")
    with pytest.raises(ArchspecError, match=r"0\.tif has 4 channels"):
        train(data=tmp_path / "data")
    assert train(data=tmp_path / "data", input=(4, 8, 8), epochs=6, lr=0.03).best["top1"] == 1


def test_a_white_drawing_on_nothing_stays_visible(tmp_path):
    image = Image.new("RGBA", (4, 4), (255, 255, 255, 0))
    image.putpixel((1, 2), (255, 255, 255, 255))
    image.save(tmp_path / "chalk.png")
    assert np.argwhere(np.asarray(read_image(tmp_path / "chalk.png"))[..., 0]).tolist() == [[2, 1]]


def test_a_mistyped_exif_tag_does_not_keep_an_image_from_turning(tmp_path):
    orientation = struct.pack("<HHIHH", 0x0112, 3, 1, 6, 0)
    resolution_as_text = struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + orientation + resolution_as_text + bytes(4)
    Image.new("RGB", (8, 4)).save(tmp_path / "turned.jpg", exif=exif)
    assert read_image(tmp_path / "turned.jpg").size == (4, 8)
    assert Preprocessing.of((3, 8, 4), {})(Image.open(tmp_path / "turned.jpg")).shape == (3, 8, 4)


@pytest.mark.parametrize("suffix", ["tif", "png", "webp"])
def test_an_image_is_turned_once(tmp_path, suffix):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (8, 4)).save(path := tmp_path / f"turned.{suffix}", exif=exif)
    assert read_image(path).size == plain(read_image(path)).size == (4, 8)


def test_avif_is_read(tmp_path):
    Image.new("RGB", (16, 8), "red").save(tmp_path / "red.avif")
    assert read_image(tmp_path / "red.avif").size == (16, 8)


def test_a_deep_tiff_whose_zero_is_white_is_not_a_negative(tmp_path):
    levels = np.arange(0, 64000, 1000, dtype=np.uint16).reshape(8, 8)
    Image.fromarray(65535 - levels).save(tmp_path / "a.tif", tiffinfo={262: 0})
    assert np.allclose(read_image(str(tmp_path / "a.tif"))[0], levels / 65535, atol=1e-6)
