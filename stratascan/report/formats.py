"""A table of text as Markdown or LaTeX, in which users' names stay text."""

import re
from dataclasses import dataclass, field
from typing import Any

from stratascan.core.terminal import printable

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # Options of the \\ before them.
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


@dataclass(frozen=True)
class Table:
    """Its first ``names`` columns hold names. ``records`` has the numbers behind the text."""

    caption: str
    header: list[str]
    rows: list[list[str]]
    names: int = 1
    records: list[dict[str, Any]] = field(default_factory=list)

    def markdown(self) -> str:
        rule = "|---" * self.names + "|--:" * (len(self.header) - self.names) + "|"
        head, *body = (
            "| " + " | ".join(map(_markdown_text, row)) + " |" for row in [self.header, *self.rows]
        )
        return "\n".join([_markdown_text(self.caption), "", head, rule, *body, ""])

    def latex(self) -> str:
        head, *body = (
            " & ".join(map(_latex_text, row)) + r" \\" for row in [self.header, *self.rows]
        )
        columns = "l" * self.names + "r" * (len(self.header) - self.names)
        opening = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", head, r"\midrule"]
        notes = [r"% Needs \usepackage{booktabs}.", f"% {_latex_text(self.caption)}"]
        return "\n".join([*notes, *opening, *body, r"\bottomrule", r"\end{tabular}", ""])


def _markdown_text(text: str) -> str:
    special = r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])"  # An underscore inside a word is inert.
    return re.sub(special, r"\\\g<0>", _one_line(text))


def _latex_text(text: str) -> str:
    return _one_line(text).translate(_LATEX)


def _one_line(text: str) -> str:
    return printable(" ".join(text.split()))
