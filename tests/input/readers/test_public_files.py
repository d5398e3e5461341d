import zipfile

import pytest

from tests.harness import read

pytestmark = pytest.mark.slow

NO_QUOTES = {"quote": None, "header": False}


@pytest.mark.parametrize(
    ("path", "options", "rows", "columns"),
    [
        ("adult/adult.data", {}, 32_561, 15),
        ("adult/adult.test", {}, 16_281, 15),
        ("penguins/penguins.csv", {}, 344, 8),
        ("penguins/penguins_raw.csv", {}, 344, 17),
        ("taxi/data.csv", {}, 15_002, 18),
        ("criteo/train-10k.txt", {}, 10_000, 40),
        ("text_classification/SMSSpamCollection", {"quote": None}, 5_574, 2),
        ("text_classification/disaster_tweets_train.csv", {}, 7_613, 5),
        ("timeseries/hour.csv", {}, 17_379, 17),
        ("timeseries/stocks.csv", {}, 560, 3),
        ("parallel/tatoeba/cmn.txt", NO_QUOTES, 26_388, 3),
        ("images/tfrecorder/test_data/data.csv", {}, 6, 3),
        ("images/clothing/labels.csv", {}, 24, 4),
    ],
)
def test_tables_load_with_their_published_row_counts(tmp_path, data, path, options, rows, columns):
    more = {"features": {"c0": "keep"}} if options is NO_QUOTES else {}
    reading = read(tmp_path, data / path, input=options, **more)
    assert (len(reading.lines), len(reading.values), reading.rejects) == (rows, columns, [])


def test_tatoebas_spanish_loads(tmp_path, data):
    text = zipfile.ZipFile(data / "parallel/tatoeba/spa-eng.zip").read("spa-eng/spa.txt")
    assert len(read(tmp_path, text, input=NO_QUOTES, features={"c0": "keep"}).lines) == 118_964
