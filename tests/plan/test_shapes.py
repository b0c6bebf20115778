"""Sizes are read from a plan's operations, never found by trying draws. Absurd ones are refused at once."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import first_batch, pairs
from support.strategies import geometry_steps, sizes
from transforms.test_step_contract import AUGMENTATIONS

import pixfeed as pf
from pixfeed import draws
from pixfeed import transforms as T
from pixfeed.plan.plan import Plan
from pixfeed.plan.shapes import size_bounds
from pixfeed.plan.sizes import ANY_SIZE, Bounds
from pixfeed.transforms.program import Program, plan_step

FITS = st.builds(T.ResizeToFit, sizes, ratio_range=st.sampled_from([None, (0.5, 2)]), either_way=st.booleans())
simple = st.one_of(geometry_steps, FITS, st.sampled_from(AUGMENTATIONS))
some = st.lists(simple, min_size=1, max_size=2)
steps = st.one_of(simple, st.builds(T.RandomApply, some, st.sampled_from([0, 0.1, 1])), st.builds(T.RandomChoice, some))


def planned(steps, size, count=1):
    plan, keys = (
        Plan(np.tile(np.array(size)[:, None], count)),
        draws.extend(draws.root_key("test", 0), np.arange(count)),
    )
    for instruction in Program(steps).routes[0][0].steps:
        plan_step(instruction, plan, keys)
    return plan


@given(st.lists(steps, max_size=4), sizes)
def test_no_draw_gives_a_size_outside_the_bounds(steps, size):
    drawn = planned(steps, size, 300).size.T
    for start in Bounds(size, size), ANY_SIZE:
        low, high = size_bounds(planned(steps, size), start)
        assert (low <= drawn).all() and (drawn <= high).all()


@pytest.mark.parametrize(
    ("steps", "of_any_source", "of_40_by_50"),
    [
        ([T.RandomApply([T.CenterCrop(32)], p=0.03)], None, None),
        ([T.Resize((8, 8)), T.RandomApply([T.CenterCrop(32)], p=1e-9)], None, None),
        ([T.Resize((8, 8)), T.RandomApply([T.CenterCrop(32)], p=0)], (8, 8), (8, 8)),
        ([T.RandomApply([T.Pad(2), T.Resize((40, 50))])], None, (40, 50)),
        ([T.RandomChoice([T.Resize((8, 9)), T.RandomCrop((8, 9)), T.Pad(1)], (1, 1, 0)), T.Pad(1)], (10, 11), (10, 11)),
        ([T.RandomScale(0.5, 2), T.RandomCrop(16, pad_if_needed=False), T.PadTo(16)], (16, 16), (16, 16)),
        ([T.ResizeToFit(64), T.PadTo(64)], (64, 64), (64, 64)),
        ([T.RandomScale(0.5, 1), T.PadTo(64)], None, (64, 64)),
        ([T.RandomScale(1.5, 1.5), T.RandomRotation(30)], None, (60, 75)),
        ([T.RandomRotation((90, 90), expand=True)], None, (50, 40)),
        ([T.CenterCrop(8), T.RandomRotate90()], (8, 8), (8, 8)),
        ([T.CenterCrop((8, 9)), T.RandomRotate90(0.01)], None, None),
    ],
)
def test_a_size_is_fixed_only_where_every_draw_gives_it(tmp_path, steps, of_any_source, of_40_by_50):
    for start, expected in (ANY_SIZE, of_any_source), (Bounds((40, 50), (40, 50)), of_40_by_50):
        bounds = size_bounds(planned(steps, (40, 50)), start)
        assert (bounds.low if bounds.is_exact else None) == expected
    if of_40_by_50 is None:
        with pytest.raises(pf.PixfeedError, match="random size"):
            pf.shape_buckets(pairs(tmp_path, [(40, 50)]), steps)


@pytest.mark.parametrize(
    ("steps", "options", "message"),
    [
        ("Resize((10**6, 10**6)), RandomHorizontalFlip()", {}, r"^Resize.*limit of 1,073,741,824 pixels"),
        ("Pad(10**5), Pad(1)", {"decode": pf.Decode("keep")}, r"^Pad\(100000\): .*limit"),
        ("dict.copy, RandomScale(1e5, 2e5)", {}, "^RandomScale.*limit"),
        ("OneHot(10**9)", {}, "^OneHot.*limit is 67,108,864"),
        ("dict.copy, RandomApply([CutMix(num_classes=10**9)])", {}, "CutMix.*limit"),
        ("Normalize(1e300)", {}, "^Normalize: mean.*float32"),
        ("Normalize(1e30, 1e-30)", {}, "^Normalize.*float32"),
        ("Normalize(0, 1e-6)", {"dtype": "float16"}, "float16.*Normalize"),
        ("Normalize(0), Pad(1, fill=1e9)", {"dtype": "float16"}, "float16.*fill"),
        ("Normalize(0), Pad(1, fill=1e300)", {}, "^Pad: fill.*float32"),
        ("SubtractImage([[[1e300] * 3]])", {}, "^SubtractImage"),
        ("", {"batch_size": 10**9, "pad_last": True}, "batch_size is 1,000,000,000 for 2 samples"),
        ("", {"batch_size": 10**9, "repeat": True}, "batch_size is 1,000,000,000 for 2 samples"),
    ],
)
def test_an_absurd_number_is_refused_when_the_loader_is_built(tmp_path, steps, options, message):
    data = pairs(tmp_path, [(8, 8)] * 2).with_columns(label=[0, 1])
    with pytest.raises(pf.PixfeedError, match=message):
        pf.Loader(data, eval(f"[{steps}]", vars(T).copy()), **options)


def test_buckets_look_past_a_function(tmp_path):
    data = pairs(tmp_path, [(40, 50)])
    for steps in [T.RandomApply([dict.copy, T.CenterCrop(32)], 0.03)], [dict.copy, T.RandomScale(0.5, 2)]:
        with pytest.raises(pf.PixfeedError, match="random size"):
            pf.shape_buckets(data, steps)
    assert len(pf.shape_buckets(data, [dict.copy, T.RandomScale(0.5, 2), T.CenterCrop(8)])) == 1


@pytest.mark.parametrize("side", [1040, 1100])
def test_a_file_whose_own_shape_passes_a_limit_may_be_skipped(tmp_path, side):
    steps = [T.Resize(side), T.ColorJitter(0.1), T.CenterCrop(8)]
    with pytest.warns(pf.PixfeedWarning, match=r"001\.png would become"):
        batch = pf.Loader(pairs(tmp_path, [(9, 9), (3, 3000)]), steps, on_error="skip", batch_size=2).to_arrays()
    assert batch["index"].tolist() == [0]


def test_a_size_that_is_fused_away_costs_nothing(tmp_path):
    batch = first_batch(pairs(tmp_path, [(8, 8)]), [T.Pad(10**5), T.CenterCrop(8)])
    assert np.array_equal(batch["image"], first_batch(pairs(tmp_path, [(8, 8)]))["image"])


@pytest.mark.parametrize(
    ("steps", "options", "expected"),
    [
        ("T.RandomScale(1e4, 1e4)", "", "000.png would become 80000x80000 in RandomScale"),
        ("T.Pad(10**5), T.GaussianBlur(3), T.CenterCrop(4)", "", "200008x200008 in Pad(100000)"),
        ("T.RandomScale(1, 1e6), T.CenterCrop(4)", "batch_size=23", "a side. Give that step a smaller size."),
        ("T.Resize((30000, 30000)), T.Normalize(0)", "batch_size=1000, repeat=True", "A batch would take 11,700.0 GB"),
        ("", "batch_size=10**9", "23 rows"),
        ("", "batch_size=10**9, shuffle=True, shard=(1, 2)", "1 rows"),
    ],
)
def test_what_only_the_files_show_is_refused_before_memory_is_taken(tmp_path, steps, options, expected):
    pairs(tmp_path, [(8, 8)] * 23)
    program = f"""
import resource, pixfeed as pf
from pixfeed import transforms as T
resource.setrlimit(resource.RLIMIT_AS, (3 << 30, 3 << 30))
loader = pf.Loader(pf.scan({str(tmp_path)!r}), [{steps}], threads=1, {options})
try:
    print(len(next(iter(loader))["valid"]), "rows", len(loader.to_arrays()["index"]))
except pf.PixfeedError as error:
    print(error)"""
    output = subprocess.check_output([sys.executable, "-c", program], text=True, timeout=60)
    assert expected in output and "Fix the file" not in output
