"""Small made-up files with the traits of published ones. Each is read rightly, or refused with its cause."""

import json
from pathlib import Path

import pytest

import jaxsem

FOLDER = Path(__file__).parent.parent / "fixtures" / "layouts"
CASES = json.loads((FOLDER / "cases.json").read_text())
REFUSED = {
    "s-raters-only": r"has 5\. Its columns are word1 \('owl'\), .* r5 \('3'\)\. .*--similarity-columns",
    "s-pos-suffix": r"None of the 12 pairs .*'owl-n', 'hawk-n'.* the vocabulary with \['owl', 'hawk'",
    "s-zip-twice": "pairs.tab too. Unpack",
    "s-zip-notes": "pairs.csv too. Unpack",
    "v-blank-word": "record 4: the word that starts with '' holds a space",
    "c-json-array": "is a JSON array",
    "c-zip-link": "is a link",
    "m-lora-adapter": "Merge an adapter",
}


def outcome(case):
    path, questions = FOLDER / case["file"], FOLDER / case.get("questions", "questions.txt")
    if case["kind"] == "similarity":
        result = jaxsem.evaluate(FOLDER / "vectors.txt", questions, similarity=path)
        return {"rho": round(result["rho"].item(), 3), "pairs": result["rated_known"].item()}
    if case["kind"] == "analogy":
        result = jaxsem.evaluate(path, questions)
        return {"answered": result["answered"].sum().item(), "correct": result["correct"].sum().item()}
    if case["kind"] == "vectors":
        vectors = jaxsem.WordVectors.load(path)
        return {
            "has": [word for word in case["right"]["has"] if word in vectors],
            "dim": len(vectors["king"]),
        }
    return sorted(jaxsem.count(path).words)


@pytest.mark.parametrize("name", CASES)
def test_a_file_is_right_or_refused(name):
    if name not in REFUSED:
        assert outcome(CASES[name]) == CASES[name]["right"]
        return
    assert CASES[name]["may_refuse"]
    with pytest.raises(jaxsem.JaxsemError, match=REFUSED[name]):
        outcome(CASES[name])
