"""Threads, memory, signals and processes."""

import gc
import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.util import find_spec
from itertools import islice

import psutil
import pytest
from support import assert_same_batches, noise, pairs, save

import pixfeed as pf
from pixfeed import resources
from pixfeed import transforms as T
from pixfeed.engine.reading import Inputs

STEPS = [T.RandomScale(0.5, 1.5), T.RandomCrop(224), T.Normalize(0.5)]
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


@pytest.fixture
def dataset(tmp_path):
    return pairs(tmp_path, [(150 + 20 * n, 300) for n in range(8)], ".jpg")[list(range(8)) * 4]


def our_threads():
    """The process's other threads belong to whichever frameworks earlier tests imported."""
    gc.collect()
    return {thread.id for thread in psutil.Process().threads()}


def threads_end(before):
    deadline = time.monotonic() + 20
    while {thread.id for thread in psutil.Process().threads()} - before and time.monotonic() < deadline:
        time.sleep(0.01)
    return time.monotonic() < deadline


def resident_mb():
    return psutil.Process().memory_info().rss / 1e6


@pytest.mark.parametrize("steps", [STEPS, [*STEPS, dict.copy]])
def test_a_hundred_breaks_leave_nothing_behind(dataset, steps):
    threads, files = our_threads(), psutil.Process().num_fds()
    loader, memory = pf.Loader(dataset, steps, batch_size=4, threads=3), []
    for _ in range(100):
        for _ in loader:
            break
        memory.append(resident_mb())
    assert threads_end(threads)
    assert psutil.Process().num_fds() <= files
    assert min(memory[-20:]) - min(memory[10:30]) < 10


def test_memory_is_flat_over_twenty_epochs(dataset):
    loader, memory = pf.Loader(dataset, STEPS, batch_size=8, shuffle=True), []
    for _ in range(20):
        assert sum(len(batch["image"]) for batch in loader) == 32
        memory.append(resident_mb())
    assert max(memory[10:]) - max(memory[:10]) < 10  # two batches; a leak of one for each epoch would be 50


def test_closing_or_dropping_a_loader_ends_its_threads(dataset):
    threads = our_threads()
    with pf.Loader(dataset, STEPS, threads=3) as loader:
        list(loader)
        assert len(our_threads() - threads) == 3
    assert threads_end(threads)
    list(loader)
    del loader
    assert threads_end(threads)


@pytest.fixture
def no_collector():
    gc.collect()
    gc.disable()
    yield
    gc.enable()


def images_held():
    return sum(type(held) is Inputs for held in gc.get_objects())


def refuse(sample):
    raise ValueError


@pytest.mark.filterwarnings("ignore:.*kipp")
@pytest.mark.parametrize("batches", [1, None])
@pytest.mark.parametrize("on_error", ["raise", "skip"])
@pytest.mark.parametrize(("suffix", "steps"), [(".png", []), (".bmp", []), (".png", [refuse])])
def test_an_error_keeps_no_loader_or_pixels_alive(tmp_path, no_collector, suffix, steps, on_error, batches):
    files = [save(tmp_path / f"{number}{suffix}", noise(40, 40)) for number in range(6)]
    os.truncate(files[1], 200)
    threads, held = our_threads(), images_held()
    loader = pf.Loader(pf.scan_files(files), steps, on_error=on_error, cache="memory")
    with suppress(pf.PixfeedError, ValueError):
        for _ in islice(loader, batches):
            time.sleep(0.01)  # so that the next batch fails before it is asked for
    alive = weakref.ref(loader)
    del loader
    assert threads_end(threads)
    assert alive() is None
    assert images_held() <= held


def test_prefetch_stays_within_its_bytes(dataset):
    def started(**options):
        calls = []
        batches = iter(pf.Loader(dataset, [*STEPS, lambda sample: calls.append(1) or sample], prefetch=20, **options))
        for _ in range(4):
            next(batches)
            time.sleep(0.2)
        return len(calls)

    one_sample = 224 * 224 * 13
    assert started(prefetch_bytes=3 * one_sample) <= 4 + 3 < started()


def test_ctrl_c_interrupts_a_read_that_hangs_and_the_process_ends_cleanly(dataset):
    path = dataset[1]["path"]
    program = f"""
import os, signal, pixfeed as pf
signal.signal(signal.SIGINT, signal.default_int_handler)
loader = pf.Loader(pf.scan_files({os.path.dirname(path)!r}), threads=2)
os.remove({path!r})
os.mkfifo({path!r})
try:
    for batch in loader:
        print("batch", flush=True)
except KeyboardInterrupt:
    print("interrupted")"""
    with subprocess.Popen(
        [sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as child:
        assert child.stdout.readline() == "batch\n"
        time.sleep(0.3)
        child.send_signal(signal.SIGINT)
        assert child.communicate(timeout=30) == ("interrupted\n", "")
    assert child.returncode == 0


def send_batches(batches, connection):
    connection.send(list(islice(batches, 3)))


@pytest.mark.parametrize("method", ["fork", "pickle"])
@pytest.mark.parametrize("steps", [STEPS, [*STEPS, dict.copy]])
def test_a_loader_that_has_run_works_in_a_child(dataset, method, steps):
    loader = pf.Loader(dataset, steps, batch_size=2, shuffle=True, cache="memory")
    list(loader)
    if method == "pickle":
        program = "import pickle, sys; sys.stdout.buffer.write(pickle.dumps(list(pickle.load(sys.stdin.buffer))[:3]))"
        theirs = pickle.loads(subprocess.check_output([sys.executable, "-c", program], input=pickle.dumps(loader)))
    else:
        next(loader := iter(loader))  # in the middle of a loop
        ours, other = multiprocessing.Pipe()
        child = multiprocessing.get_context("fork").Process(target=send_batches, args=(loader, other))
        child.start()
        assert ours.poll(60)
        theirs = ours.recv()
        child.join()
        assert child.exitcode == 0
    assert_same_batches(theirs, islice(loader, 3))


@pytest.mark.parametrize("first", ["pixfeed", "the others"])
def test_it_imports_before_or_after_other_users_of_libjpeg(dataset, first):
    others = ["PIL.Image", "cv2", *(["torch"] if find_spec("torch") else [])]
    modules = ["pixfeed", *others] if first == "pixfeed" else [*others, "pixfeed"]
    program = f"""
import {", ".join(modules)}, numpy
path = {dataset[0]["path"]!r}
(batch,) = pixfeed.Loader(pixfeed.scan_files([path]))
assert numpy.array_equal(batch["image"][0], PIL.Image.open(path))
assert numpy.array_equal(batch["image"][0], cv2.imread(path)[..., ::-1])"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("groups", "files", "ranks", "threads"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 1, 2),
        ("0::/pod/job", {"pod/cpu.max": "1550000 100000", "pod/job/cpu.max": "max 100000"}, 8, 2),
        ("4:cpu:/docker/x", {"cpu/cpu.cfs_quota_us": "300000", "cpu/cpu.cfs_period_us": "100000"}, 1, 3),
        ("0::/", {"cpu.max": "200000 100000"}, 8, 1),
        ("0::/", {}, 8, 8),
    ],
)
def test_threads_follow_the_quota_and_the_ranks(tmp_path, monkeypatch, dataset, groups, files, ranks, threads):
    for name, text in {"own": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(resources, "_CGROUPS", tmp_path)
    monkeypatch.setattr(resources, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(ranks))
    assert pf.Loader(dataset).stats()["threads"] == threads


@pytest.mark.parametrize("steps", [STEPS, [*STEPS, dict.copy]])
def test_closing_from_another_thread_ends_a_waiting_loop(dataset, steps):
    threads = our_threads()
    for attempt in range(40):
        loader, started = pf.Loader(dataset, steps, batch_size=16, repeat=True, threads=2), threading.Event()
        with ThreadPoolExecutor(1) as executor:
            loop = executor.submit(lambda loader=loader, started=started: [started.set() for _ in loader])
            assert started.wait(30)
            time.sleep(attempt / 4000)
            loader.close()
            assert isinstance(loop.exception(30), pf.PixfeedError)
    assert threads_end(threads)


def test_closing_from_a_signal_handler_ends_a_loop_whose_read_hangs(dataset):
    os.remove(path := dataset[0]["path"])
    os.mkfifo(path)
    loader = pf.Loader(dataset[:1], prefetch=0)
    before = signal.signal(signal.SIGUSR1, lambda *_: loader.close())
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGUSR1)).start()
    try:
        with pytest.raises(pf.PixfeedError, match="closed"):
            list(loader)
    finally:
        signal.signal(signal.SIGUSR1, before)
        os.close(os.open(path, os.O_WRONLY | os.O_NONBLOCK))


def test_a_huge_prefetch_does_not_hold_up_the_first_batch(dataset):
    batches = iter(pf.Loader(dataset, prefetch=8000, repeat=True))
    held = images_held()
    next(batches)
    assert images_held() - held < 400
