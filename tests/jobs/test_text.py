import subprocess
import sys
import unicodedata

import numpy as np
import sentencepiece
import tensorflow as tf

import pipeline
from tests.harness import ALL_TRAIN, ROOT, TINY, run_job

IN_ORDER = {"split": ALL_TRAIN, "output": {"shuffle": False}}


def test_a_file_for_each_record_with_its_folder_as_the_label(tmp_path):
    files = {
        f"{kind}/{i}.txt": f"{kind} film\nnumber {i}" for kind in ("bad", "good") for i in range(9)
    }
    data = pipeline.Dataset(
        run_job(tmp_path, files, input={"format": "text_files"}, **IN_ORDER, sizes=TINY).path
    )
    features, labels = next(data.numpy("train", 99, shuffle=False))
    assert data.inverse("label", labels).tolist() == ["bad"] * 9 + ["good"] * 9
    assert data.inverse("text", features["text"]).tolist() == [
        one.replace("\n", " ") for one in files.values()
    ]


def test_sentencepiece_ids_are_the_librarys_and_training_is_repeatable(tmp_path):
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdeﬁÉ"), random.integers(2, 7))) for _ in range(80)]
    lines = [" ".join(random.choice(words, 6)) for _ in range(400)]
    op = {"op": "tokens", "tokenizer": "sentencepiece", "lowercase": True}

    def run(**more):
        return run_job(
            tmp_path,
            "\n".join(lines),
            input={"format": "text"},
            features={"text": op | more},
            **IN_ORDER,
        )

    first, second = (run(vocab_size=60, sample=300) for _ in range(2))
    model = first.path / "transform_fn/assets/text.model"
    assert model.read_bytes() == (second.path / "transform_fn/assets/text.model").read_bytes()
    assert run(model=str(model), max_length=500).checksums == first.checksums

    normalized = [unicodedata.normalize("NFKC", line).lower() for line in lines]
    expected = sentencepiece.SentencePieceProcessor(str(model)).encode(normalized)
    data = pipeline.Dataset(first.path)
    assert next(iter(data.load("train", 400, shuffle=False)))["text"].to_list() == expected
    served = tf.saved_model.load(first.path / "serving/1").signatures["serving_default"](
        text=tf.constant(lines)
    )
    assert [row[row != 0].tolist() for row in served["text"].numpy()] == expected
    assert data.inverse("text", expected).tolist() == normalized


def test_text_ops_work_while_another_thread_imports_tf_transform():
    script = """if True:
        import sys, threading, time
        from transforms.lazy import tf
        from transforms.lazy import tft
        from transforms.ops.text.tokens import Tokens
        threading.Thread(target=lambda: tft.mean).start()
        while "tf_keras" not in sys.modules:
            time.sleep(0.001)
        print(Tokens(op="tokens").split(tf.constant(["a b"])).to_list())
    """
    command = ["env", "-u", "TF_USE_LEGACY_KERAS", sys.executable, "-c", script]
    printed = subprocess.check_output(command, text=True, cwd=ROOT, timeout=120)
    assert printed == "[[b'a', b'b']]\n"
