"""The `pixfeed` command. Results go to stdout; progress and errors go to stderr."""

from __future__ import annotations

import io
import sys
import warnings

import typer

from pixfeed.cli import bench, check, demo, export, info, preview, stats
from pixfeed.cli.common import say
from pixfeed.errors import PixfeedError

app = typer.Typer(
    help="Image files and masks in, training-ready batches out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in demo.demo, check.check, stats.stats, preview.preview, bench.bench, export.export, info.info:
    app.command()(command)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # a file's name may lie outside the terminal's encoding
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say(f"warning: {message}", error=True)
            app(prog_name="pixfeed")
    except (PixfeedError, OSError) as error:
        say(f"error: {error}", error=True)
        sys.exit(2)
