"""What is written as docs/architecture.md says needs nothing but its line in a table."""

import numpy as np

import pipeline
from pipeline.output import verification
from tests.harness import ROOT, TINY, run_job
from transforms.lazy import tf


def test_a_new_reader_split_ops_and_encoding_work_together(tmp_path, extended):
    texts = [f"{'é' * (1 + row % 7 + row // 150 * 5)} {'x' * row}" for row in range(200)]
    output = run_job(
        tmp_path,
        {"a.fixed": "".join(f"{row:4}{text}\n" for row, text in enumerate(texts))},
        features={
            "id": "keep",
            "text": ["first_word", {"op": "relative_length", "scale": 2}],
            "word": [{"op": "first_word", "column": "text"}, "vocabulary"],
        },
        split={"method": "largest", "column": "id", "ratios": {"train": 0.75, "test": 0.25}},
        output={"format": "tagged"},
        sizes=TINY,
    )
    data = pipeline.Dataset(output.path)
    train, test = (next(data.numpy(split, 200)) for split in ("train", "test"))
    assert (sorted(train["id"]), sorted(test["id"])) == (list(range(150)), list(range(150, 200)))
    assert output.fitted("text") == {"longest": 7}
    words = np.array([text.split()[0] for text in texts])
    for stored in train, test:
        lengths = np.strings.str_len(words[stored["id"]])
        np.testing.assert_allclose(stored["text"], 2 * lengths / 7, rtol=1e-6)
    assert len(set(zip(train["word"], words[train["id"]], strict=True))) == 7
    assert set(train["word"]) == set(range(2, 9))

    serve = tf.saved_model.load(output.path / "serving/1").signatures["serving_default"]
    served = serve(id=tf.constant(test["id"]), text=tf.gather(texts, test["id"]))
    np.testing.assert_equal({name: one.numpy() for name, one in served.items()}, test)
    assert all(record.startswith(b"TAG1") for record in output.records())
    assert not list(verification.faults(str(output.path)))


def test_the_manuals_worked_op_is_the_one_above():
    source = (ROOT / "tests/extensions/relative_length.py").read_text()
    assert source in (ROOT / "docs/architecture.md").read_text()
