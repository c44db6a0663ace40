"""Read words' vectors from the hidden layers of a language model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib.util import find_spec

import numpy as np

from ..core.parsing import PathLike
from ..errors import require
from ..io.streams import reading
from ..system.machine import require_memory
from ..system.progress import progress_bar
from .language_model import ModelFiles, tokenizer_file, words_of
from .network import Network
from .prompts import Prompted, encode

NO_MODEL = "layer applies to a language model: hf:NAME or its folder."
BATCH_TOKENS = 1024
# So many words fix a coordinate's mean to 3% of its spread, and the spread to about 2%.
REFERENCE_WORDS = 1000
LEAST_REFERENCE_WORDS = 10
# A coordinate that varies by less than this share of its mean is a constant with round-off.
ROUND_OFF = 1e-5


def hidden_vectors(
    source: PathLike,
    words: Sequence[str],
    layers: Sequence[int],
    progress: bool,
    prompt: str,
    raw_states: bool,
) -> list[np.ndarray]:
    """Return a table for each layer, whose row for a word is the mean of its tokens' states in the prompt.

    Unless they stay raw, the coordinates are standardised over a fixed sample of the model's own words, so a
    word's vector does not depend on the other `words`. A word that the tokenizer does not know gets zeros.
    """
    require(
        all(map(find_spec, ("torch", "transformers"))),
        'layer needs the extra layers. In a checkout of jaxsem, run: pip install ".[layers]"',
    )
    with reading(source):
        files = ModelFiles(source)
        tokenizer = tokenizer_file(files)
        network = Network(files)
        depth = network.depth
        require(max(layers) <= depth, f"{files.name} has the layers 0 to {depth}; got {max(layers)}.")
        reference = [] if raw_states else _reference_words(source)
        rows = {word: row for row, word in enumerate(dict.fromkeys([*words, *reference]))}
        texts = encode(tokenizer, list(rows), prompt, network.start_token)
        _check_fit(texts, len(layers), network)
        network.load(progress)
    tables = _mean_states(network, texts, layers, progress)
    word_rows = [rows[word] for word in words]
    if raw_states:
        return [table[word_rows] for table in tables]

    is_known = np.array([any(text.in_word) for text in texts])
    sample = [rows[word] for word in reference if is_known[rows[word]]]
    require(
        len(sample) >= LEAST_REFERENCE_WORDS,
        f"{files.name} has {len(sample)} whole words as tokens, and standardising its states takes "
        f"{LEAST_REFERENCE_WORDS}. Give --raw-states.",
    )
    return [_standardised(table[word_rows], table[sample]) * is_known[word_rows, None] for table in tables]


def _reference_words(source: PathLike) -> list[str]:
    """Return the words that set the scale, which are spread evenly over the model's own."""
    words, _ = words_of(source, ())
    count = min(REFERENCE_WORDS, len(words))
    return [words[place * len(words) // count] for place in range(count)]


def _standardised(states: np.ndarray, reference: np.ndarray) -> np.ndarray:
    mean = reference.mean(0, dtype=float)
    spread = reference.std(0, dtype=float)
    spread[spread <= ROUND_OFF * abs(mean)] = np.inf
    return (states - mean.astype(np.float32)) / spread.astype(np.float32)


def _check_fit(texts: list[Prompted], layer_count: int, network: Network) -> None:
    """Refuse texts that the model or the memory cannot hold, before the weights are fetched."""
    name = network.files.name
    require(any(any(text.in_word) for text in texts), f"The tokenizer of {name} knows none of the words.")
    longest = max(len(text.ids) for text in texts)
    require(
        network.context is None or longest <= network.context,
        f"With its word, the prompt has up to {longest:,} tokens, and the context of {name} holds "
        f"{network.context}. Shorten the prompt.",
    )
    require(
        max(max(text.ids, default=0) for text in texts) < network.vocabulary_size,
        f"The tokenizer of {name} has more tokens than the model's {network.vocabulary_size:,}. Give the "
        "model its own tokenizer.json.",
    )
    require_memory(network.weight_bytes, f"{name} in float32", "Use a smaller model, or leave out --layer.")
    require_memory(
        network.weight_bytes + 16 * layer_count * len(texts) * network.width,
        f"{name} with its hidden vectors",
        "Use fewer with --layer or --restrict.",
    )


def _batches(texts: list[Prompted]) -> Iterator[list[int]]:
    """Group the known words' texts by their length, so that no padding can change a state."""
    by_length = defaultdict(list)
    for row, text in enumerate(texts):
        if any(text.in_word):
            by_length[len(text.ids)].append(row)
    for length, rows in by_length.items():
        size = max(BATCH_TOKENS // length, 1)
        for start in range(0, len(rows), size):
            yield rows[start : start + size]


def _mean_states(
    network: Network, texts: list[Prompted], layers: Sequence[int], progress: bool
) -> list[np.ndarray]:
    batches = list(_batches(texts))
    tables: dict[int, np.ndarray] = {}
    with progress_bar("Running the model", sum(map(len, batches)), progress) as advance:
        for rows in batches:
            states = network.states(np.array([texts[row].ids for row in rows]))
            in_word = np.array([texts[row].in_word for row in rows])
            for layer in layers:
                if layer not in tables:  # Layers can differ in width.
                    tables[layer] = np.zeros((len(texts), states[layer].shape[-1]), np.float32)
                tables[layer][rows] = states[layer].mean(1, where=in_word[..., None])
            advance(len(rows))
    return [tables[layer] for layer in layers]
