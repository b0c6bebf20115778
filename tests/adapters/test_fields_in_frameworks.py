"""Every field reaches every framework."""

import numpy as np
import pytest
from support import fresh_folder
from support.fields import NAMES, with_fields

import pixfeed as pf
from pixfeed import transforms as T


@pytest.fixture(scope="module")
def data():
    return with_fields(fresh_folder(), [(40, 40)] * 6)


@pytest.mark.parametrize("framework", ["torch", "jax", "tensorflow"])
def test_each_field_becomes_tensors_of_its_own_type(data, framework):
    pytest.importorskip(framework)
    steps, options = [T.Views([[T.RandomCrop(8)], [T.RandomCrop(4)]])], {"batch_size": 2, "layout": "NHWC"}
    ours = pf.Loader(data, steps, framework=framework, dtype="bfloat16", mask_dtype="int32", **options).batch_at(0, 0)
    theirs = pf.Loader(data, steps, **options).batch_at(0, 0)
    for name, dtype in zip(NAMES, ["bfloat16", "int32", "bfloat16", "bfloat16", "int32", "float32"], strict=True):
        assert str(ours[name][1].dtype).strip("'>").endswith(dtype), name
        values = ours[name][1].float() if framework == "torch" else ours[name][1]
        assert np.array_equal(np.asarray(values).astype(np.float32), theirs[name][1]), name


def test_tf_data_knows_each_fields_shape_and_no_side_that_a_rare_draw_changes(data):
    pytest.importorskip("tensorflow")
    spec = pf.Loader(data, [T.RandomCrop(8)], batch_size=2, drop_last=True).to_tf_dataset().element_spec
    assert [spec[name].shape.as_list() for name in ("large", "depth")] == [[2, 16, 16, 3], [2, 8, 8]]
    dataset = pf.Loader(
        data, [T.Resize((40, 40)), T.RandomApply([T.CenterCrop(32)], p=0.03)], repeat=True
    ).to_tf_dataset()
    assert dataset.element_spec["image"].shape.as_list() == [1, None, None, 3]
    assert {batch["depth"].shape[1] for batch in dataset.take(200)} == {32, 40}
