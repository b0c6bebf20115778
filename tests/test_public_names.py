import subprocess
import sys

import pytest

import pixfeed as pf


def test_every_public_name_resolves():
    assert all(getattr(pf, name) is not None for name in pf.__all__)
    assert set(pf._LAZY) <= set(pf.__all__) <= set(dir(pf))
    with pytest.raises(AttributeError, match="Writter"):
        pf.Writter  # noqa: B018


def test_importing_leaves_out_what_loading_does_not_need():
    code = "import sys, pixfeed; print(*sys.modules)"
    loaded = set(
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    )
    assert "pixfeed.loader" in loaded
    assert not loaded & {"PIL", "rich", "typer", "torch", *pf._LAZY.values()}
