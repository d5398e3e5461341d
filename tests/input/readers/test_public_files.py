import pytest

from tests.steps import Steps
from tests.tables import Stop, pasted

pytestmark = pytest.mark.slow


WALMART = "timeseries/walmart/walmart-recruiting-store-sales-forecasting.zip"


@pytest.mark.parametrize(
    ("path", "label", "rows", "stops"),
    [
        ("adult/adult.data", "c14", 32_561, []),
        ("adult/adult.test", "c14", 16_281, []),
        ("credit/berka/loan_comp.csv", "amount", 354, []),
        ("credit/berka/trans_comp.csv", "type", 30_200, []),
        ("criteo/train-10k.txt", "c0", 10_000, []),
        ("images/clothing/labels.csv", "label", 24, ["few_keys", "unknown_classes"]),
        ("images/tfrecorder/test_data/data.csv", "label", 6, []),
        ("parallel/tatoeba/cmn.txt", None, 26_388, []),
        ("parallel/tatoeba/spa-eng.zip/spa-eng/spa.txt", None, 118_964, []),
        ("penguins/penguins.csv", "species", 344, []),
        ("penguins/penguins_raw.csv", "Species", 344, []),
        ("ranking/mq2008/test.txt", None, 2_874, []),
        ("ranking/tf_ranking/train.txt", None, 119, ["repeated_index"]),
        ("tagging/wnut17/emerging.dev.conll", "tags", 1_009, []),
        ("taxi/data.csv", "tips", 15_002, []),
        ("text_classification/SMSSpamCollection", "c0", 5_574, ["stray_quote"]),
        ("text_classification/disaster_tweets_train.csv", "target", 7_613, []),
        ("timeseries/hour.csv", "cnt", 17_379, []),
        ("timeseries/stocks.csv", "price", 560, []),
        (f"{WALMART}/stores.csv", "Size", 45, ["few_keys"]),
        (f"{WALMART}/features.csv.zip", "Fuel_Price", 8_190, []),
        (f"{WALMART}/train.csv.zip", "Weekly_Sales", 421_570, []),
    ],
)
def test_a_table_builds_with_its_label_alone_or_after_one_edit(
    tmp_path, data, path, label, rows, stops
):
    config = {"input": {"files": str(data / path)}, "label": label}
    if stops:
        stop = Stop(Steps, tmp_path, **config)
        assert stop.codes == stops
        config = pasted(config, [*stop.choices, stop.allowance][0])
    counts = Steps(tmp_path, **config).prepared.row_counts
    assert counts.read == rows


def test_a_table_of_boxes_is_not_taken_for_plain_rows(tmp_path, data):
    config = {"input": {"files": str(data / "detection/raccoon/data/test_labels.csv")}}
    stop = Stop(Steps, tmp_path, **config, label="class")
    assert stop.codes == ["box_table"]
    assert Steps(tmp_path, **pasted(config, stop.allowance)).prepared.row_counts.read == 44
