"""Spells out the characters that a stream's encoding lacks, as in a Windows code page or ASCII."""

import codecs

# The name of the error handler, for `str.encode` and for a stream's `errors`.
SPELL_OUT = "jaxsem.spell_out"
SPELLINGS = {
    **{"α": "alpha", "γ": "gamma", "ε": "epsilon", "η": "eta", "λ": "lambda", "ρ": "rho", "σ": "sigma"},
    **{"−": "-", "–": "-", "±": "+/-", "×": "x", "·": "*", "√": "sqrt", "‖": "||", "²": "^2"},
    **{"≈": "~", "≤": "<=", "≥": ">=", "→": "->", "…": "..."},
}


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """Replace the symbols of our own formulas by ASCII, and any other character by its escape."""
    if not isinstance(error, UnicodeEncodeError):
        raise error
    mark = error.object[error.start]
    return SPELLINGS.get(mark, ascii(mark)[1:-1]), error.start + 1


codecs.register_error(SPELL_OUT, _spell_out)


def spelled_for(stream: object, text: str) -> str:
    """Return `text` with only those characters that the `stream` can encode."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    return text.encode(encoding, SPELL_OUT).decode(encoding)
