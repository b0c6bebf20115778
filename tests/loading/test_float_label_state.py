"""Float labels without classes in the mixers and in `check`, and all float labels in a Loader's state."""

import numpy as np
import pytest
from support import assert_same_batches, save

import pixfeed as pf
from pixfeed import transforms as T


@pytest.fixture
def greys(tmp_path):
    for number in range(4):
        save(tmp_path / f"{number}.png", np.full((8, 8, 3), 60 * number, np.uint8))
    return pf.scan_files(tmp_path)


@pytest.mark.parametrize("shape", [(4,), (4, 1)])
@pytest.mark.parametrize("mixer", [T.MixUp(20), T.CutMix(20), T.RandomChoice([T.MixUp(), T.CutMix()])], ids=repr)
def test_a_label_that_is_the_brightness_stays_so(greys, mixer, shape):
    data = greys.with_columns(label=np.arange(0.0, 240, 60).reshape(shape))
    batch = pf.Loader(data, [T.Normalize(0, 1, scale=1), mixer], batch_size=4).batch_at(0, 0)
    assert batch["label"].shape == shape and batch["label"].dtype == np.float32 and batch["label"].flat[0] > 0
    assert batch["label"].ravel() == pytest.approx(batch["image"].mean(axis=(1, 2, 3)), rel=1e-5)


def test_one_hot_keeps_rows_and_refuses_single_floats_at_once(greys):
    rows = greys.with_columns(label=np.eye(4))
    assert np.array_equal(pf.Loader(rows, [T.OneHot()], batch_size=4).batch_at(0, 0)["label"], np.eye(4))
    with pytest.raises(pf.PixfeedError, match="pass whole numbers"):
        pf.Loader(greys.with_columns(label=[0.0, 1, 2, 3]), [T.OneHot()])


def test_a_state_fits_only_the_same_floats(greys):
    def loader(label):
        return pf.Loader(greys.with_columns(label=label), batch_size=1, shuffle=True)

    first, resumed = loader([0.25, 1, 2, 3]), loader([0.25, 1, 2, 3])
    next(batches := iter(first))
    resumed.load_state_dict(state := first.state_dict())
    assert_same_batches(resumed, batches)
    for other in [0.5, 1, 2, 3], [0, 1, 2, 3], [[0.25], [1], [2], [3]]:
        with pytest.raises(pf.PixfeedError, match="another dataset"):
            loader(other).load_state_dict(state)


def test_check_holds_only_class_ids_to_the_number_of_classes(greys):
    assert pf.check(greys.with_columns(label=[-1.5, 7, 0, 1]), num_classes=2).findings == ()
    assert pf.check(greys.with_columns(label=np.eye(4)), num_classes=4).findings == ()
