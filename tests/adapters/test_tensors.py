"""Batches as each framework's tensors, as dicts and as tuples."""

import gc
import pickle
import subprocess
import sys

import numpy as np
import pytest
from support import assert_same_batches

import pixfeed as pf
from pixfeed import transforms as T
from pixfeed.adapters.adapter import Adapter
from pixfeed.engine.provenance import provenance_of
from pixfeed.loader import stream_of

CROP = [T.RandomCrop(16)]
STEPS = [*CROP, T.Normalize.preset("imagenet")]


@pytest.fixture(params=["torch", "jax", "tensorflow"])
def framework(request):
    pytest.importorskip(request.param)
    return request.param


def tensor_type(framework):
    return getattr(sys.modules[framework], "Array" if framework == "jax" else "Tensor")


def test_importing_and_loading_imports_no_framework(street):
    script = (
        "import sys, pixfeed as pf; pf.Loader(pf.scan_files([sys.argv[1]])).to_arrays();"
        "print(*{'torch', 'jax', 'tensorflow', 'keras', 'lightning', 'ml_dtypes'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, street[0]["path"]]).strip() == b""


def test_tensors_hold_what_numpy_does(framework, street):
    data = street.with_columns(label=range(11), weight=np.float32(range(11)), note=["a"] * 11)
    loader = pf.Loader(data, STEPS, batch_size=4, framework=framework)
    torch = framework == "torch"
    plain = pf.Loader(data, STEPS, batch_size=4, layout="NCHW" if torch else "NHWC")
    for ours, theirs in zip(loader, plain, strict=True):
        assert list(ours) == list(theirs)
        for key, value in theirs.items():
            assert isinstance(ours[key], list if key in ("path", "note") else tensor_type(framework))
            assert np.array_equal(ours[key], value), key
        assert np.asarray(ours["mask"]).dtype == (np.int64 if torch else np.uint8)
        assert provenance_of(ours).rows.tolist() == theirs["index"].tolist()


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float16", "bfloat16", "float32"])
def test_pixels_are_not_copied(framework, street, dtype):
    made = stream_of(pf.Loader(street, CROP, batch_size=4, dtype=dtype)).batch_at(0, 0)
    batch = Adapter(framework).deliver(made)
    assert str(batch["image"].dtype).strip("'>").endswith(dtype)
    assert batch["path"] is made.values["path"]
    for key in "image", "mask":
        tensor = batch[key]
        if framework == "tensorflow":
            address = np.frombuffer(memoryview(as_bits(tensor)), np.uint8).ctypes.data
        else:
            address = tensor.data_ptr() if framework == "torch" else tensor.unsafe_buffer_pointer()
        assert address == made.values[key].ctypes.data, key


def as_bits(tensor):
    tf = sys.modules["tensorflow"]
    return tf.bitcast(tensor, tf.uint16) if tensor.dtype == tf.bfloat16 else tensor


def test_a_kept_tensor_is_never_overwritten(framework, street):
    options = {"batch_size": 2, "shuffle": True, "layout": "NHWC"}
    with pf.Loader(street, STEPS, framework=framework, **options) as loader:
        kept = [batch["image"] for batch in loader]
        for _ in range(3):
            list(loader)
    gc.collect()
    assert np.array_equal(np.concatenate(kept), pf.Loader(street, STEPS, **options).to_arrays()["image"])


@pytest.mark.parametrize("framework", ["numpy", "torch", "jax", "tensorflow"])
def test_bfloat16_is_float32_rounded_as_the_framework_rounds_it(framework, street, simd_level):
    module = pytest.importorskip("ml_dtypes" if framework == "numpy" else framework)
    bfloat16 = module.numpy.bfloat16 if framework == "jax" else module.bfloat16
    steps = [*STEPS, T.Pad(1, fill=0.3)]
    ours, wide = (
        pf.Loader(street, steps, batch_size=5, framework=framework, dtype=dtype).batch_at(0, 0)["image"]
        for dtype in (bfloat16, "float32")
    )
    assert ours.dtype == bfloat16
    if framework == "torch":
        assert module.equal(ours, wide.to(bfloat16))
    else:
        rounded = module.cast(wide, bfloat16) if framework == "tensorflow" else wide.astype(bfloat16)
        assert np.asarray(ours).tobytes() == np.asarray(rounded).tobytes()


def test_views_become_lists_of_tensors(framework, street):
    batch = pf.Loader(street, [T.Views([CROP, STEPS])], framework=framework).batch_at(0, 0)
    assert [isinstance(view, tensor_type(framework)) for view in batch["image"] + batch["mask"]] == [True] * 4


def test_to_arrays_is_numpy_whatever_the_loader_hands_out(framework, street):
    pytest.importorskip("ml_dtypes")
    options = {"batch_size": 4, "layout": "NHWC", "dtype": "bfloat16", "mask_dtype": "uint8"}
    loader = pf.Loader(street, STEPS, framework=framework, as_tuple=True, **options)
    assert_same_batches([loader.to_arrays()], [pf.Loader(street, STEPS, **options).to_arrays()])


def test_the_cpu_can_be_named_and_an_absent_device_is_refused(framework, street):
    batch = pickle.loads(pickle.dumps(pf.Loader(street, CROP, framework=framework, device="cpu"))).batch_at(0, 0)
    assert isinstance(batch["image"], tensor_type(framework))
    for device in "cuda:99", "abacus":
        with pytest.raises(pf.PixfeedError, match=f"device is '{device}'"):
            pf.Loader(street, framework=framework, device=device)


def test_numpy_has_no_devices(street):
    with pytest.raises(pf.PixfeedError, match='framework="torch"'):
        pf.Loader(street, device="cuda")


def test_a_missing_framework_is_named(street, monkeypatch):
    monkeypatch.setitem(sys.modules, "jax", None)
    with pytest.raises(pf.PixfeedError, match="needs jax"):
        pf.Loader(street, framework="jax")


def test_torch_moves_batches_to_any_other_device(street):
    pytest.importorskip("torch")
    assert next(iter(pf.Loader(street, CROP, framework="torch", device="meta")))["image"].is_meta


def test_jax_refuses_to_wrap_a_wide_integer(street):
    pytest.importorskip("jax")
    loader = pf.Loader(street.with_columns(time=[2**40] * 11), CROP, framework="jax")
    with pytest.raises(pf.PixfeedError, match=f"'time' holds {2**40}.*jax_enable_x64"):
        loader.batch_at(0, 0)


def test_jax_spreads_a_batch_over_a_sharding(street):
    jax = pytest.importorskip("jax")
    devices = jax.devices("cpu")
    sharding = jax.NamedSharding(jax.sharding.Mesh(devices, "data"), jax.sharding.PartitionSpec("data"))
    size = 2 * len(devices)
    images, _ = pf.Loader(street, CROP, batch_size=size, framework="jax", device=sharding, as_tuple=True).batch_at(0, 0)
    assert [len(shard.data) for shard in images.addressable_shards] == [2] * len(devices)
    assert np.array_equal(images, pf.Loader(street, CROP, batch_size=size).batch_at(0, 0)["image"])


def test_tuples(street, photos):
    def with_area(sample):
        return sample | {"area": sample["image"].size}

    for data, steps, as_tuple, keys in [
        (street, CROP, True, ("image", "mask")),
        (photos, CROP, True, ("image", "label")),
        (pf.scan_files([photos[0]["path"]]), CROP, True, ("image",)),
        (photos, CROP, ["path", "image", "image"], ("path", "image", "image")),
        (photos, [with_area, *CROP], ("image", "area"), ("image", "area")),
    ]:
        tuples, dicts = (pf.Loader(data, steps, batch_size=3, as_tuple=value) for value in (as_tuple, False))
        for ours, theirs in zip(tuples, dicts, strict=True):
            assert type(ours) is tuple
            assert all(np.array_equal(value, theirs[key]) for value, key in zip(ours, keys, strict=True))


def test_tuples_that_would_mislead_are_refused(street):
    for data, options, reason in [
        (street, {"as_tuple": ("image", "label")}, "names 'label', but batches have only 'image', 'mask'"),
        (street, {"as_tuple": "image"}, "list of keys"),
        (street, {"as_tuple": True, "pad_last": True}, "'image', 'mask', 'valid'"),
        (street.with_columns(label=range(11)), {"as_tuple": True}, "masks and labels"),
    ]:
        with pytest.raises(pf.PixfeedError, match=reason):
            pf.Loader(data, **options)
    with pytest.raises(pf.PixfeedError, match="names 'area'"):
        pf.Loader(street, [lambda sample: sample], as_tuple=["area"]).batch_at(0, 0)


@pytest.mark.parametrize("step", [T.OneHot(), T.MixUp()], ids=str)
def test_a_batch_step_without_its_labels_fails_when_the_loader_is_built(street, step):
    with pytest.raises(pf.PixfeedError, match=type(step).__name__):
        pf.Loader(street, [*STEPS, step], decode=pf.Decode(color="keep"))
