"""Writing points as rows of text."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from .additions import Additions, Results
from .numbers import as_lines, is_text
from .source import Source
from .text import TextFields, TextSource

_ROWS_AT_ONCE = 5000


def write_text(
    source: Source, path: Path, additions: Additions, results: Results, suffix: str
) -> None:
    """A header line, the rows, and comments last, where they trouble the fewest readers."""
    separator = "," if suffix == ".csv" else " "
    decimal = "."
    same_kind = isinstance(source, TextSource) and suffix == source.path.suffix.lower()
    if isinstance(source, TextSource) and same_kind:
        separator = source.layout.separator or " "
        decimal = "." if separator == "," else source.layout.decimal
    carried = additions.carried(source)
    order = carried if same_kind else (*source.axes, *carried)
    names = {name: carried[name] for name in order if source.types[name].kind != "O"}
    lists = (f"the lists in {name}" for name in carried if name not in names)
    additions.report_lost(source, "text", [*source.extras, *lists])
    enters_sheet = suffix == ".csv" and not same_kind

    def cell(text: str, guard: bool) -> str:
        if guard and re.match(r"[=+\-@\t\r]", text):
            text = "'" + text  # or a spreadsheet would run it as a formula
        needs_quotes = (
            separator in text or re.search(r'["\s]|^#|^//', text) or (not text and separator == " ")
        )
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    def as_typed(fields: TextFields, name: str) -> list[str]:
        cells = fields.cells(name)
        if is_text(source.types[name]):
            return [cell(text, enters_sheet) for text in cells]
        return [text.replace(fields.layout.decimal, decimal) or cell("", False) for text in cells]

    with open(path, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        if suffix == ".pts":
            file.write(f"{source.count}\n")
        file.write(
            separator.join(cell(name, True) for name in (*names.values(), *additions.types)) + "\n"
        )
        for cloud, values in results:
            fields = cloud.fields
            columns: list[np.ndarray | list[str]] = []
            is_whole = same_kind and len(names) == len(source.types)
            if is_whole and isinstance(fields, TextFields) and (rows := fields.plain_rows()):
                columns.append(rows)
            for name in () if columns else names:
                if isinstance(fields, TextFields):
                    columns.append(as_typed(fields, name))
                elif is_text(source.types[name]):
                    columns.append([cell(text, enters_sheet) for text in fields[name].tolist()])
                else:
                    columns.append(fields[name])
            columns += [values[name] for name in additions.types]
            for start in range(0, len(cloud), _ROWS_AT_ONCE):
                file.write(
                    as_lines(
                        [own[start : start + _ROWS_AT_ONCE] for own in columns], separator, decimal
                    )
                )
        for comment in filter(None, (*source.comments, additions.mark)):
            line = " ".join(comment.splitlines())
            file.write("# " + re.sub(r'([,;\t]"?)(?=[=+\-@])', r"\1'", line) + "\n")
