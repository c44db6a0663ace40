"""Words' vectors from inside a language model. `transformers` runs it, with none of the model's own code."""

from collections.abc import Sequence
from importlib.util import find_spec

import numpy as np

from ..core.parsing import PathLike
from ..errors import JaxsemError, require
from ..io.streams import reading
from ..system.machine import require_memory
from ..system.progress import progress_bar
from .language_model import INDEX, WEIGHTS, ModelFiles, first_line, tokenizer_file

PLAIN_PROMPT, BATCH_WORDS = "{}", 256


def hidden_vectors(
    source: PathLike, words: Sequence[str], layers: Sequence[int], progress: bool, prompt: str = PLAIN_PROMPT
) -> np.ndarray:
    """By layer and word: the mean over the word's tokens, when it stands in the prompt after a space.

    The text follows the model's start token, since the first place of a sequence holds states unlike any
    other's. A word that the tokenizer does not know gets zeros.
    """
    require(all(map(find_spec, ("torch", "transformers"))), 'For layer, pip install "jaxsem[layers]".')
    require(prompt.count("{}") == 1, f"prompt must hold {{}} once, in the word's place; got {prompt!r}.")
    import torch
    from transformers import AutoModel, PreTrainedTokenizerFast, logging

    with reading(source):
        files = ModelFiles(source)
        tokenizer = PreTrainedTokenizerFast(tokenizer_file=str(tokenizer_file(files))).backend_tokenizer
        require(files.file(WEIGHTS) or files.file(INDEX), f"{files.name} has no safetensors weights.")
    options: dict = {"use_safetensors": True, "trust_remote_code": False, "output_loading_info": True}
    if not files.is_local:
        options |= {"subfolder": "/".join(files.folder.parts), "revision": files.revision or None}
    if not progress:
        logging.disable_progress_bar()
    name = files.folder if files.is_local else files.repository
    try:
        model, loading = AutoModel.from_pretrained(str(name), dtype=torch.float32, **options)
    except (OSError, ValueError, RuntimeError) as error:
        raise JaxsemError(f"transformers cannot run {files.name} ({first_line(error)}).") from error
    # A missing weight would be random. No hidden layer depends on the pooler.
    missing = sorted(key for key in loading["missing_keys"] if not key.startswith("pooler."))
    require(not missing, f"{files.name} lacks weights that its layers need, such as {missing[:1]}.")
    config, model = model.config, model.get_encoder() if model.config.is_encoder_decoder else model
    depth, shape = config.num_hidden_layers, (len(layers), len(words), config.hidden_size)
    require(max(layers) <= depth, f"{files.name} has the layers 0 to {depth}; got {max(layers)}.")
    require_memory(12 * np.prod(shape), "The hidden vectors", "Use fewer with --layer or --restrict.")

    tokenizer.no_padding()
    tokenizer.no_truncation()
    before, after = f" {prompt.lstrip()}".split("{}")
    texts = tokenizer.encode_batch([before + word + after for word in words])
    start = getattr(config, "bos_token_id", None)
    unknown = tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or "<unk>")
    found = np.zeros(shape, np.float32)
    with torch.inference_mode(), progress_bar("Running the model", len(words), progress) as advance:
        # Texts of one length share a batch, so that no padding can change a state.
        for length in np.unique(lengths := [len(text) for text in texts]):
            alike = np.flatnonzero(lengths == length)
            for rows in np.split(alike, range(BATCH_WORDS, len(alike), BATCH_WORDS)):
                ids = np.array([texts[row].ids for row in rows])
                spans = np.array([texts[row].offsets for row in rows])
                ends = len(before) + np.array([[len(words[row])] for row in rows.tolist()])
                is_own = (spans[..., 1] > len(before)) & (spans[..., 0] < ends)
                is_own &= ~((ids == unknown) & is_own).any(1, keepdims=True)
                if start is not None and not texts[rows[0]].special_tokens_mask[0]:
                    ids, is_own = np.insert(ids, 0, start, 1), np.insert(is_own, 0, False, 1)
                states = model(input_ids=torch.from_numpy(ids), output_hidden_states=True).hidden_states
                shares = is_own / np.maximum(is_own.sum(1, keepdims=True), 1)
                found[:, rows] = [np.einsum("wt,wtk->wk", shares, states[layer].numpy()) for layer in layers]
                advance(len(rows))
    return found
