"""One worker of a synchronous training run. It prints its steps and its last weights.

Usage: training_worker.py OUTPUT INDEX PORT PORT
"""

import json
import os
import sys

folder, index, *ports = sys.argv[1:]
cluster = {"worker": [f"127.0.0.1:{port}" for port in ports]}
os.environ["TF_CONFIG"] = json.dumps(
    {"cluster": cluster, "task": {"type": "worker", "index": int(index)}}
)


def main():
    import tensorflow as tf
    import tf_keras as keras

    import pipeline

    strategy, data = tf.distribute.MultiWorkerMirroredStrategy(), pipeline.Dataset(folder)
    with strategy.scope():
        words = keras.Input([None], dtype="int64")
        embedded = keras.layers.Embedding(data.vocabulary_size("text"), 1)(words)
        model = keras.Model(words, keras.layers.GlobalAveragePooling1D()(embedded))
        model.compile("sgd", "mse")

    for options in {"batch_size": 32, "pad": True}, {"tokens_per_batch": 256}:

        def batches(context, options=options):
            worker = context.input_pipeline_id, context.num_input_pipelines
            pairs = data.load("train", worker=worker, **options)
            return pairs.map(lambda features, label: (features["text"], label))

        # Each worker runs until its own batches end, so unequal counts would hang.
        steps, step = 0, tf.function(model.train_step, reduce_retracing=True)
        train = tf.function(
            lambda batch, step=step: strategy.run(step, (batch,)), reduce_retracing=True
        )
        own = batches(tf.distribute.InputContext(len(ports), int(index), len(ports)))
        for batch in own:
            train(batch)
            steps += 1
        print(json.dumps({"steps": steps, "weights": model.get_weights()[0].ravel().tolist()}))


main()
