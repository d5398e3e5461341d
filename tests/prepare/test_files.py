import io

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image

import pipeline
from pipeline.config import loading
from pipeline.input import readers, sources
from pipeline.input.pictures import RowReader
from pipeline.input.readers.base import Cells
from pipeline.input.sources import Source
from pipeline.prepare.reading import files
from tests.harness import ALL_TRAIN, write, zipped
from tests.steps import Steps
from transforms.columns.spelling import Column


def encoded(mode, colour, size, kind):
    Image.new(mode, size, colour).save(file := io.BytesIO(), kind)
    return file.getvalue()


@pytest.mark.slow
def test_paths_start_at_the_csv_and_absent_files_are_rejected(tmp_path):
    folder = write(
        tmp_path,
        {"a.csv": "p,y\ni/1.png,a\ni/2.png,b\n,c\n", "i/1.png": encoded("L", 9, (2, 2), "PNG")},
    )
    features = {"p": {"op": "image", "size": [4, 4], "channels": 1, "range": [-1, 1]}}
    output = Steps(
        tmp_path,
        folder / "a.csv",
        label="y",
        features=features,
        split=ALL_TRAIN,
        input={"max_rejected": 0.5},
    ).output()
    assert [(one["line"], one["text"]) for one in output.rejects] == [(3, str(folder / "i/2.png"))]
    pixels = next(pipeline.Dataset(output.path).numpy("train", 2))[0]["p"]
    assert sorted(pixels.mean((1, 2, 3))) == pytest.approx([-1, 18 / 255 - 1], abs=1e-4)


def test_chunks_of_images_are_bounded_in_bytes(tmp_path):
    (tmp_path / "i.bmp").write_bytes(picture := encoded("RGB", 0, (50, 50), "BMP"))
    cells = Cells(Source(str(tmp_path / "a.csv")), pa.table({"p": ["i.bmp"] * 10}), np.arange(10))
    loaded = files.load(cells, RowReader({"p": Column(type="image")}), 3 * len(picture))
    assert [one.count for one in loaded] == [3, 3, 3, 1]


def test_a_cell_that_is_no_path_is_rejected_and_not_watched(tmp_path):
    cells = Cells(Source(str(tmp_path / "a.csv")), pa.table({"p": ["odd://x/1.png"]}), np.arange(1))
    [loaded] = files.load(cells, RowReader({"p": Column(type="image")}), 1000)
    assert (len(loaded.rejects), loaded.linked_files) == (1, {})


def test_a_listed_image_that_is_gone_when_it_is_loaded_fails_the_run(tmp_path):
    folder = write(tmp_path, {f"a/{n}.png": encoded("L", n, (2, 2), "PNG") for n in range(2)})
    options = loading.load({"input": {"files": str(folder), "format": "images"}}).input
    reader = readers.reader_for(options)
    [source] = reader.arrange(sources.find(options))
    [cells] = reader.cells(source, 2**20)
    (folder / "a/1.png").unlink()
    with pytest.raises(pipeline.DataError, match=r"1\.png has changed since the job listed it"):
        list(files.load(cells, RowReader({"image": Column(type="image")}), 1000))


@pytest.mark.slow
def test_converted_images_in_an_archive_are_counted_and_transformed_alike(tmp_path):
    pictures = {
        "a/1.bmp": encoded("1", 1, (2, 2), "BMP"),
        "b/2.png": encoded("L", 9, (2, 2), "PNG"),
    }
    output = Steps(tmp_path, {"photos.zip": zipped(pictures)}, split=ALL_TRAIN).output()
    assert "converted_images" in output.codes
    data = pipeline.Dataset(output.path)
    loaded, labels = next(data.numpy("train", 2))
    given = data.transform([{"image": content} for content in pictures.values()])
    np.testing.assert_array_equal(loaded["image"][np.argsort(labels)], given["image"])
    assert given["image"].mean((1, 2, 3)) == pytest.approx([1, 9 / 255], abs=1e-4)


def test_an_absent_image_that_nothing_uses_keeps_its_row(tmp_path):
    config = {"columns": {"p": "image"}, "features": {"x": "keep"}, "split": ALL_TRAIN}
    assert Steps(tmp_path, "p,x\ngone.png,1\n", **config).counts == {"train": 1}
