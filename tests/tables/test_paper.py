import re
from html import escape

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt

import setgeom as sg

HOSTILE = ["[a]_b & 50% $x$ #1", r"\input{f} ~^ <b>|`q`", "*a*\n\nb --c"]


@pytest.fixture
def table():
    inf = np.inf
    table = pd.DataFrame(
        {
            "estimate": [-0.11337, 2.5e-7, 1234.56],
            "low": [-0.177354, -inf, inf],
            "high": [-0.0494014, inf, -inf],
            "status": ["exact", "bounded", "exact"],
            "wald_low": [-0.17, 1e-7, 1000.0],
            "wald_high": [-0.05, 4e-7, 1469.1],
            "hausdorff": 0.0,
            "note": ["", "bounded; in pieces: ...", "empty: 100% θ"],
            "pvalue": [1e-5, 0.25, np.nan],
        },
        index=pd.Index(HOSTILE, name="name"),
    )
    pieces = {HOSTILE[1]: ((-inf, -2e-7), (1e-7, inf))}
    table.attrs = {"title": "95% intervals", "sample": "by my_id", "pieces": pieces}
    return table


def test_markdown_shows_each_text_as_it_was_written(table):
    html = MarkdownIt("commonmark").enable("table").render(sg.to_markdown(table))
    rows = [re.findall(r"<t[dh][^>]*>(.*)</t[dh]>", row) for row in html.split("<tr>")[1:]]
    assert rows == [
        ["", "Estimate", "Interval", "Status", "Wald interval", "p-value"],
        [
            escape(HOSTILE[0]),
            "−0.113",
            "[−0.177, −0.049]",
            "exact",
            "[−0.170, −0.050]",
            "&lt;0.001",
        ],
        [
            *(escape(HOSTILE[1]), "2.50e-07", "(−∞, −2.00e-07] ∪ [1.00e-07, ∞)", "bounded"),
            *("[1.00e-07, 4.00e-07]", "0.250"),
        ],
        ["*a*  b --c (1)", "1235", "∅", "exact", "[1000, 1469]", ""],
    ]
    for text in ("<strong>95% intervals", "by my_id", "(1) empty: 100% θ", "bounded: the ends"):
        assert text in html


def test_latex_escapes_text_and_sets_numbers_as_mathematics(table):
    text = sg.to_latex(table, caption="Wages & years", label="tab:w")
    for part in (
        r"\caption{Wages \& years}" + "\n" + r"\label{tab:w}",
        r"{[}a{]}\_b \& 50\% \$x\$ \#1 & $-0.113$ & $[-0.177,\ -0.049]$ & exact",
        r"\textbackslash{}input\{f\} \textasciitilde{}\textasciicircum{} $<$b$>$$|$",
        r"$(-\infty,\ -2.00 \times 10^{-7}] \cup [1.00 \times 10^{-7},\ \infty)$ & bounded",
        r"{*}a{*}  b -{}-c\textsuperscript{1} & $1235$ & $\emptyset$",
        r"\textsuperscript{1}empty: 100\% $\theta$",
        r"95\% intervals\par",
    ):
        assert part in text
    assert text.isascii() and "\n\n" not in text


def test_edited_tables_keep_what_a_reader_must_know(table):
    assert "Status" not in sg.to_markdown(table.iloc[[0]])
    assert "in pieces" in sg.to_markdown(table.rename(index=str.upper))
    assert "[−0.2, −0.0]" in sg.to_markdown(table, digits=1)
    other = pd.DataFrame({"n": [100], "a_b": [0.12345], "ok": [True], "none": [None]})
    assert r"$100$ & $0.1235$ & True &  \\" in sg.to_latex(other)


@pytest.mark.parametrize(
    "options", [{"digits": -1}, {"digits": 1.5}, {"label": "a}b"}, {"table": 1}]
)
def test_refusals(table, options):
    with pytest.raises(sg.InputError):
        sg.to_latex(**{"table": table, **options})


def test_gaps_follow_a_new_name_but_not_new_ends():
    z, u, e = np.random.default_rng(4).normal(size=(3, 100))
    table = sg.intervals(sg.IV(u, 9 * u + e + 2 * z, z).fit())
    renamed, moved = table.set_axis(["Price"]), table.assign(low=0.0, high=1.0)
    assert "∪" in sg.to_markdown(renamed).splitlines()[4]
    bars = [sg.plot_intervals(each).axes[0].collections[0] for each in (renamed, moved)]
    assert [len(bar.get_segments()) for bar in bars] == [2, 1]


def test_missing_and_unreadable_ends():
    table = pd.DataFrame({"estimate": [1, None], "low": [0, None], "high": [2, None]})
    assert sg.to_markdown(table.convert_dtypes()) == sg.to_markdown(table)
    with pytest.raises(sg.InputError, match="'low' must hold numbers"):
        sg.to_latex(table.assign(low="a"))


def test_latex_leaves_pdflatex_no_letter_that_it_lacks():
    greek = "".join(map(chr, [*range(0x391, 0x3A2), *range(0x3A3, 0x3AA), *range(0x3B1, 0x3CA)]))
    assert sg.to_latex(pd.DataFrame({greek: ["a\u202f≠ b"]})).isascii()
    assert "\xe9" in sg.to_latex(pd.DataFrame({"e\u0301": [1]}))
