"""Files that are well formed, and that would give wrong rows if they were read as they seem."""

import io
import struct
import zipfile

import numpy as np
import pytest

from pipeline.errors import ConfigError
from pipeline.input import images
from tests.harness import read, write
from tests.tables import Stop
from transforms.lazy import tf


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_a_quote_that_swallows_rows_stops_until_quotes_are_ordinary(tmp_path, delimiter):
    sentences = [f"This is sentence {number}." for number in range(40)]
    sentences[5], sentences[30] = '"I will go.', 'And then he left."'
    lines = [delimiter.join([f"c{at}.mp3", text, "2"]) for at, text in enumerate(sentences)]
    text = "\n".join([delimiter.join(["path", "sentence", "votes"]), *lines]) + "\n"
    stop = Stop(read, tmp_path, text)
    assert stop.codes == ["rows_in_cell"]
    [choice] = stop.choices
    assert read(tmp_path, text, **choice).values["sentence"] == sentences


def test_prose_of_several_lines_is_one_cell(tmp_path):
    notes = ["One.\nTwo, three.", "Four,\nfive.", "Six.\n\nSeven."]
    text = "n,note\n" + "".join(f'{at},"{note}"\n' for at, note in enumerate(notes))
    assert read(tmp_path, text, features={"note": "keep"}).values["note"] == notes


def test_folders_of_splits_are_never_split_anew(tmp_path):
    paths = [f"{split}/{label}/a.txt" for split in ("Train", "val", "test") for label in "xy"]
    for path in paths:
        (tmp_path / "in" / path).parent.mkdir(parents=True)
        (tmp_path / "in" / path).write_text(path)
    stop = Stop(read, tmp_path, tmp_path / "in", input={"format": "text_files"})
    assert stop.codes == ["split_folders"]
    [choice] = stop.choices
    folders = {"train": "Train", "test": "test", "eval": "val"}
    files = {split: [f"{tmp_path}/in/{name}"] for split, name in folders.items()}
    assert choice == {"input": {"files": files}}
    reading = read(tmp_path, None, input={"format": "text_files", "files": files})
    assert sorted(reading.values["text"]) == sorted(paths)


@pytest.mark.parametrize("is_flagged", [True, False])
def test_a_zip_from_unix_has_names_in_utf8(tmp_path, is_flagged):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("犬/a.txt" if is_flagged else "XYZ/a.txt", "wan")
        archive.writestr("cat/a.txt", "meow")
    folder = write(tmp_path, {"a.zip": file.getvalue().replace(b"XYZ", "犬".encode())})
    reading = read(tmp_path, folder / "a.zip", input={"format": "text_files"})
    assert sorted(reading.values["label"]) == ["cat", "犬"]


def test_a_bmp_of_16_bits_is_converted():
    red_and_blue = struct.pack("<2H", 0x7C00, 0x001F)
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 58, 54, 40, 2, 1, 1, 16)
    pixels = tf.io.decode_image(images.converted(header + red_and_blue)[0])
    np.testing.assert_array_equal(pixels, [[[255, 0, 0], [0, 0, 255]]])


@pytest.mark.parametrize(
    "options",
    [
        {"format": "text", "header": True},
        {"format": "text", "delimiter": "whitespace"},
        {"sheet": "a"},
    ],
)
def test_an_option_that_the_format_would_ignore_is_refused(tmp_path, options):
    with pytest.raises(ConfigError, match="input"):
        read(tmp_path, "a b\n1 2\n", input=options)
