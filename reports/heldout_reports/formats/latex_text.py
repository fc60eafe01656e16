"""Keeps users' text as text in LaTeX, under pdfTeX and LuaTeX alike, whatever packages the paper loads."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from heldout_reports.model.parts import Prose
from heldout_reports.text import marked_up, one_line

# pdfTeX knows few characters, and stops at any other: `heldoutchar` prints those as their code points.
# `heldoutlong` lets a word break after any letter, as a digest must.
TEXT_MACROS = r"""\protected\gdef\heldoutchar#1#2{\ifdefined\Umathchar#1\else
  \ifcsname u8:\detokenize{#1}\endcsname#1\else[U+#2]\fi\fi}%
\protected\gdef\heldoutlong#1{\heldoutsplit#1\relax}%
\gdef\heldoutsplit#1{\ifx#1\relax\else#1\hskip0pt plus.1pt\relax\expandafter\heldoutsplit\fi}%"""

_SMALL_GREEK = (
    "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi o pi rho varsigma sigma tau "
    "upsilon varphi chi psi omega"
)
_MATH = {
    chr(0x3B1 + place): name if name == "o" else f"\\{name}"
    for place, name in enumerate(_SMALL_GREEK.split())
}
_MATH |= {
    unicodedata.lookup(f"GREEK CAPITAL LETTER {name.upper().replace('LAMBDA', 'LAMDA')}"): f"\\{name}"
    for name in ("Gamma", "Delta", "Theta", "Lambda", "Xi", "Pi", "Sigma", "Phi", "Psi", "Omega")
}
_MATH |= {"−": "-", "±": r"\pm", "µ": r"\mu", "×": r"\times", "≤": r"\le", "≥": r"\ge", "≠": r"\ne"}
_MATH |= {"≈": r"\approx", "∞": r"\infty", "→": r"\to", "←": r"\gets", "<": "<", ">": ">", "|": "|"}
WRITTEN = {
    **{character: rf"\ensuremath{{{{{math}}}}}" for character, math in _MATH.items()},
    **{character: f"\\{character}" for character in "#$%&_{}"},
    # After `\\` or a rule of a table, these would be read as options.
    **{character: f"{{{character}}}" for character in "[]*"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "`": r"\textasciigrave{}",
    '"': r"{\ttfamily\char34}",
    "–": r"\textendash{}",
    "“": r"\textquotedblleft{}",
    "”": r"\textquotedblright{}",
    "…": r"\dots{}",
}
_NOT_IN_DEFAULT_FONTS = re.compile("[«»\u2039\u203a„\u201aðÐþÞđĐŋŊ\u0328\u02db]")
_LIGATURES = ("--", "''", ",,")
_LONG_WORD = 24
_PIECE = re.compile(rf"[A-Za-z0-9]{{{_LONG_WORD},}}|.")


def escape(text: str) -> str:
    """LaTeX that prints `text` as it is, in a paragraph, a caption or a table cell."""
    if isinstance(text, Prose):
        return marked_up(text, escape, lambda code: rf"\texttt{{{escape(code)}}}")
    return " ".join(map(_word, unicodedata.normalize("NFC", one_line(text)).split(" ")))


def _word(word: str) -> str:
    parts = []
    for piece in _PIECE.finditer(word):
        parts.append(rf"\heldoutlong{{{piece[0]}}}" if len(piece[0]) > 1 else _character(piece[0]))
        if word.startswith(_LIGATURES, piece.start()):
            parts.append(r"\kern0pt{}")
        elif len(word) > _LONG_WORD and piece[0] in "/_?&=":  # as in a URL
            parts.append(r"\allowbreak{}")
    return "".join(parts)


def _character(character: str) -> str:
    if character in WRITTEN or character.isascii():
        return WRITTEN.get(character, character)
    written = rf"\heldoutchar{{{character}}}{{{ord(character):04X}}}"
    if _NOT_IN_DEFAULT_FONTS.search(unicodedata.normalize("NFD", character)):
        return rf"{{\ifdefined\Umathchar\else\fontencoding{{T1}}\selectfont\fi{written}}}"
    return written


def keys(names: Iterable[str]) -> dict[str, str]:
    """For each name, a different one that is safe as part of a macro's. A plain name stays as it is."""
    safe = {name: _spelt(name) for name in names}
    taken = {name for name in safe if safe[name] == name}
    for name in (name for name in list(safe) if name not in taken):
        stem, copy = safe[name], 1
        while safe[name] in taken:
            copy += 1
            safe[name] = f"{stem}-{copy}"
        taken.add(safe[name])
    return safe


def contested(key_of: Mapping[str, str]) -> set[str]:
    """The keys that another name would have got, had they been free."""
    return {_spelt(name) for name, key in key_of.items() if key != _spelt(name)}


def _spelt(name: str) -> str:
    return re.sub(r"[^A-Za-z0-9_.=+-]+", "-", name)
