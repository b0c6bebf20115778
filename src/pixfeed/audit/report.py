"""The result of a check, and its forms as text and as JSON values."""

from __future__ import annotations

import os
import re
from dataclasses import fields
from itertools import groupby
from typing import Any, NamedTuple

from pixfeed.audit.census import Census
from pixfeed.audit.findings import KINDS, Finding, counted
from pixfeed.audit.subject import Labelling
from pixfeed.datasets.problems import printable

EXAMPLES = 5


class Group(NamedTuple):
    kind: str
    findings: list[Finding]

    def fixes(self) -> list[str]:
        return list(dict.fromkeys(found.fix for found in self.findings))

    def examples(self, count: int) -> list[Finding]:
        """The first few, and among them one for each fix, so that no sort of fault stays out of sight."""
        firsts = {found.fix: place for place, found in reversed(list(enumerate(self.findings)))}
        places = list(dict.fromkeys([*sorted(firsts.values()), *range(min(count, len(self.findings)))]))
        return [self.findings[place] for place in sorted(places[:count])]


class Report:
    """What `check` found. Print it to read it."""

    def __init__(self, findings: list[Finding], censuses: list[Census], labelling: Labelling) -> None:
        ranks = {kind: rank for rank, kind in enumerate(KINDS)}
        # By path too, so that the order does not depend on how the files fell into chunks.
        self.findings = tuple(sorted(findings, key=lambda found: (ranks[found.kind], found.dataset, found.path)))
        self._censuses, self._labelling = censuses, labelling

    @property
    def errors(self) -> tuple[Finding, ...]:
        return tuple(found for found in self.findings if found.severity == "error")

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return tuple(found for found in self.findings if found.severity == "warning")

    @property
    def ok(self) -> bool:
        """True where there are no errors. There may be warnings."""
        return not self.errors

    def __bool__(self) -> bool:
        raise TypeError("A Report is neither true nor false. Ask for report.ok, or for report.findings.")

    def __repr__(self) -> str:
        return f"<Report: {self._verdict()}>"

    def __str__(self) -> str:
        return "\n".join(line for line, _ in text_lines(self, EXAMPLES))

    def to_dict(self) -> dict[str, Any]:
        """Everything, as JSON values: what `pixfeed check --json` prints."""
        names = [field.name for field in fields(Finding) if field.repr]
        return {
            "version": 1,
            "ok": self.ok,
            "errors": len(self.errors),
            "warnings": len(self.warnings),
            "datasets": [census.to_dict() for census in self._censuses],
            "findings": [{name: getattr(found, name) for name in names} for found in self.findings],
        }

    def to_html(self) -> str:
        """One self-contained page. It reads the offending files again, for their thumbnails."""
        from pixfeed.audit.page import page

        return page(self)

    def _groups(self) -> list[Group]:
        return [Group(kind, list(found)) for kind, found in groupby(self.findings, lambda found: found.kind)]

    def _outcome(self) -> str:
        return "error" if self.errors else "warning" if self.findings else "ok"

    def _verdict(self) -> str:
        samples = counted(sum(len(census.table) for census in self._censuses), "sample")
        return f"{counted(len(self.errors), 'error')} and {counted(len(self.warnings), 'warning')} in {samples}"


def shortened(text: str) -> str:
    """Printable, and with the paths under the working folder relative to it."""
    here, text = printable(os.getcwd()), printable(text)
    return "." if text == here else re.sub(rf"(?<!\S){re.escape(here)}/(?=\S)", "", text)


def contents(census: Census) -> str:
    """Says what the scan made of a path, so that a wrong guess shows."""
    table = census.table
    facts = [counted(len(table), "image") + " with masks" * table.has_masks]
    if table.classes is not None:
        facts.append(counted(len(table.classes), "class"))
    if census.pixels:
        facts.append(f"{counted(len(census.pixels), 'id')} from {min(census.pixels)} to {max(census.pixels)}")
    if census.sizes:
        height, width = next(iter(census.sizes))
        facts.append(f"all {width}x{height}" if len(census.sizes) == 1 else counted(len(census.sizes), "size"))
    roots = dict.fromkeys(shortened(paths.root) for paths in (table.image_paths, table.mask_paths) if paths)
    if not table.lists and list(roots) != [shortened(census.name).rstrip("/")]:
        facts.append(f"in {' and '.join(roots)}")
    return ", ".join(facts)


def text_lines(report: Report, examples: int | None) -> list[tuple[str, str]]:
    """Each line with its role: "error", "warning", "ok" or "". `examples` is the most for each kind."""
    lines = [(f"{shortened(census.name)}: {contents(census)}", "") for census in report._censuses]
    for group in report._groups():
        severity, title, _ = KINDS[group.kind]
        shown = group.findings if examples is None else group.examples(examples)
        lines += [("", ""), (f"{severity}: {title} [{group.kind}]: {len(group.findings):,}", severity)]
        lines += [(f"  {shortened(found.message)}", "") for found in shown]
        if hidden := len(group.findings) - len(shown):
            lines.append((f"  ... and {hidden:,} more", ""))
        lines += [(f"  Fix: {printable(fix)}", "") for fix in Group(group.kind, shown).fixes()]
    return [*lines, ("", ""), (f"{report._verdict()}.", report._outcome())]
