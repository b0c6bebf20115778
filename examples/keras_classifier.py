"""Trains a small Keras 3 classifier, on any backend, on a folder with one subfolder for each class.

KERAS_BACKEND=jax python examples/keras_classifier.py path/to/photos
"""

import argparse
from pathlib import Path

import keras

import pixfeed as pf
from pixfeed import transforms as T

SIZE = 64
NORMALIZE = T.Normalize.preset("tf")
TRAINING = [T.RandomResizedCrop(SIZE, scale=(0.35, 1)), T.RandomHorizontalFlip(), NORMALIZE]
VALIDATION = [T.Resize(SIZE * 8 // 7), T.CenterCrop(SIZE), NORMALIZE]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--batch-size", type=int, default=32)
    options = parser.parse_args()

    data = pf.scan_classes(options.folder)
    training, validation = data.split([0.8, 0.2], by="label")
    loader = pf.Loader(training, TRAINING, batch_size=options.batch_size, weights="balanced")
    held_out = pf.Loader(validation, VALIDATION, batch_size=options.batch_size)

    keras.utils.set_random_seed(0)
    model = keras.Sequential(
        [
            keras.Input((SIZE, SIZE, 3)),
            *(keras.layers.Conv2D(width, 3, strides=2, activation="relu") for width in (16, 32, 64)),
            keras.layers.GlobalAveragePooling2D(),
            keras.layers.Dense(len(data.classes), activation="softmax"),
        ]
    )
    model.compile(keras.optimizers.Adam(0.003), "sparse_categorical_crossentropy", metrics=["accuracy"])
    # The loader has its own order, so Keras need not shuffle.
    run = model.fit(
        loader.to_keras(), validation_data=held_out.to_keras(), epochs=options.epochs, shuffle=False, verbose=2
    )
    print(f"validation accuracy: {run.history['val_accuracy'][-1]:.3f}")


if __name__ == "__main__":
    main()
