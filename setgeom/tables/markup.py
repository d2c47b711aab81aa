"""A layout as LaTeX or as Markdown. All text is escaped, so it shows as it was written."""

import re
import unicodedata
from collections.abc import Sequence

from setgeom.errors import InputError
from setgeom.tables.layout import Layout, Number, Row, marks

_GREEK = {c: unicodedata.name(c).split()[-1].lower() for c in "αβγδζηθικμνξπρστυφχψω"}
_GREEK |= {c.upper(): _GREEK[c].title() for c in "γδθξπσυφψω"}
_GREEK |= {"λ": "lambda", "Λ": "Lambda", "µ": "mu", "ε": "varepsilon", "ϵ": "epsilon"}
_GREEK |= {"ς": "varsigma", "ϕ": "phi", "ϑ": "vartheta"}
_SIGNS = {"∪": "cup", "∩": "cap", "∅": "emptyset", "∞": "infty", "≤": "le", "≥": "ge", "√": "surd"}
_SIGNS |= {"≠": "ne", "≈": "approx", "∈": "in", "∆": "Delta"}
_LATEX = str.maketrans(
    {symbol: f"\\{symbol}" for symbol in "#$%&_{}"}
    # After the end of a row, LaTeX would take these for options.
    | {symbol: f"{{{symbol}}}" for symbol in "[]*"}
    | {symbol: f"$\\{name}$" for symbol, name in (_GREEK | _SIGNS).items()}
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))  # LaTeX has no names for these
    | {"\u200b": "", "\u2009": r"\,", "\u202f": r"\,"}
    | {symbol: f"${symbol}$" for symbol in "<>|"}
    | {symbol: f"$_{digit}$" for digit, symbol in enumerate("₀₁₂₃₄₅₆₇₈₉")}
    | {symbol: f"$^{plain}$" for symbol, plain in zip("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-", strict=True)}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "`": r"\textasciigrave{}",
        '"': r"\texttt{\char34}",
        "−": "$-$",
    }
)


def latex(layout: Layout, heading: Sequence[str], label: str | None = None) -> str:
    """A floating table that needs only booktabs. The heading's first line is its caption."""
    if label is not None and not (isinstance(label, str) and re.fullmatch(r"[\w:./+-]+", label)):
        raise InputError(f"a label holds letters, digits and any of _:./+-, unlike {label!r}")
    footnotes = layout.footnotes()

    def line(row: Row) -> str:
        cells = list(map(_latex, row.cells))
        if numbers := marks(row, footnotes):
            cells[0] += rf"\textsuperscript{{{','.join(numbers)}}}"
        return " & ".join(cells) + r" \\"

    caption, *remarks = map(_latex, heading or [""])
    lines = [r"\begin{table}[htbp]", r"\centering"]
    lines += [rf"\caption{{{caption}}}"] * bool(caption or label)
    lines += [rf"\label{{{label}}}"] * bool(label)
    lines.append(rf"\begin{{tabular}}{{{layout.alignment.replace('<', 'l').replace('>', 'r')}}}")
    for number, (header, *rows) in enumerate(layout.blocks):
        lines += [r"\midrule" if number else r"\toprule", line(header), r"\midrule"]
        lines += map(line, rows)
    lines += [r"\bottomrule", r"\end{tabular}"]
    remarks += [rf"\textsuperscript{{{n}}}{_latex(note)}" for note, n in footnotes.items()]
    if remarks:
        lines += [r"\par\smallskip", r"\begin{minipage}{0.9\linewidth}\footnotesize"]
        lines += [*(rf"{remark}\par" for remark in remarks), r"\end{minipage}"]
    return "\n".join([*lines, r"\end{table}"]) + "\n"


def markdown(layout: Layout, heading: Sequence[str]) -> str:
    """A pipe table, as GitHub, Pandoc and Jupyter read it, between its title and its notes."""
    footnotes = layout.footnotes()

    def line(row: Row, bold: bool = False) -> str:
        cells = list(map(_markdown, row.cells))
        cells = [f"**{cell}**" if bold and cell else cell for cell in cells]
        cells[0] += "".join(f" ({number})" for number in marks(row, footnotes))
        return f"| {' | '.join(cells)} |"

    rules = "|".join(":---" if side == "<" else "---:" for side in layout.alignment)
    lines: list[str] = []
    for header, *rows in layout.blocks:
        lines += [line(header, bold=True)] if lines else [line(header), f"|{rules}|"]
        lines += map(line, rows)
    title, *remarks = map(_markdown, heading or [""])
    remarks += [rf"\({number}) {_markdown(note)}" for note, number in footnotes.items()]
    return "\n\n".join([f"**{title}**"] * bool(title) + ["\n".join(lines), *remarks]) + "\n"


def _latex(cell: str) -> str:
    if not isinstance(cell, Number):
        return re.sub(r"([-',])(?=\1)", r"\1{}", _one_line(cell).translate(_LATEX))  # no ligatures
    cell = re.sub(r"e\+?(-?)0*(\d+)", r" \\times 10^{\1\2}", cell)
    cell = cell.replace("inf", r"\infty").replace("∪", r"\cup").replace("∅", r"\emptyset")
    return "$" + cell.replace(", ", r",\ ") + "$"


def _markdown(cell: str) -> str:
    if isinstance(cell, Number):
        return re.sub(r"(?<!e)-", "−", cell).replace("inf", "∞").replace("<", r"\<")
    return re.sub(r"[\\`*_\[\]<>|&#~$^@]", r"\\\g<0>", _one_line(cell))


def _one_line(text: str) -> str:
    """Line breaks and other control characters become spaces, and accents join their letters."""
    text = unicodedata.normalize("NFC", text)
    return "".join(
        " " if unicodedata.category(c) in ("Cc", "Zl", "Zp") else c for c in text
    ).strip()
