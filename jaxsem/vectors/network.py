"""Run the part of a language model that reads text, with `transformers` and none of the model's own code."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, TypedDict

import numpy as np

from ..errors import JaxsemError, require
from ..system.progress import import_tqdm_quietly
from .language_model import INDEX, WEIGHTS, ModelFiles, first_line

if TYPE_CHECKING:
    from transformers import PreTrainedModel

# These list the output of each block and then the final norm's, and leave out the first block's input.
LISTS_OUTPUTS = ("mamba", "mamba2", "falcon_mamba", "rwkv")
# Mamba 2 pads each text to whole chunks, often of 256 tokens. Their size changes only the time and memory.
CHUNKED = ("mamba2", "zamba2", "nemotron_h")
CHUNK_TOKENS = 8


class HubOptions(TypedDict):
    """This holds the keywords with which `transformers` finds a model's files."""

    trust_remote_code: bool
    subfolder: str
    revision: str


def _text_part(model: "PreTrainedModel") -> "PreTrainedModel":
    """Return the encoder of an encoder and a decoder, or the text model within a larger one."""
    from transformers import PreTrainedModel

    parts = {name: part for name, part in model.named_children() if isinstance(part, PreTrainedModel)}
    if {"encoder", "decoder"} <= parts.keys():
        return _text_part(parts["encoder"])
    return next((parts[name] for name in ("language_model", "text_model") if name in parts), model)


class Network:
    """A network knows a model's sizes from its configuration alone, until `load` fetches the weights.

    Attributes:
        depth: the number of blocks, which is also the number of the last layer.
        context: the most tokens that a text may have, if there is a limit.
        weight_bytes: the memory that the weights take in float32.
        start_token: the id that the configuration puts before every text, if any.
    """

    def __init__(self, files: ModelFiles) -> None:
        import torch

        import_tqdm_quietly()
        import transformers

        self.files = files
        self.location = str(files.folder) if files.is_local else files.repository
        self.options = HubOptions(trust_remote_code=False, subfolder="", revision="main")
        if not files.is_local:
            self.options["subfolder"] = "/".join(files.folder.parts)
            self.options["revision"] = files.revision or "main"
        require(files.file("config.json"), f"{files.name} has no config.json, which its layers need.")
        with self._refusing_failures():
            config = transformers.AutoConfig.from_pretrained(self.location, **self.options)
            require(
                not getattr(config, "quantization_config", None),
                f"{files.name} is quantised. Use the model's unquantised weights.",
            )
            if config.model_type in CHUNKED:
                config.chunk_size = CHUNK_TOKENS
            if hasattr(config, "mamba_chunk_size"):
                config.mamba_chunk_size = CHUNK_TOKENS
            self.config = config
            # This class leaves out a decoder, which is often not even stored.
            has_encoder_class = type(config) in transformers.MODEL_FOR_TEXT_ENCODING_MAPPING
            self.loader = (
                transformers.AutoModelForTextEncoding if has_encoder_class else transformers.AutoModel
            )
            with torch.device("meta"):
                skeleton = self.loader.from_config(config, trust_remote_code=False)
            self.model = _text_part(skeleton)
            self._require("input_ids" in inspect.signature(self.model.forward).parameters, "it takes no text")
            sizes = self.model.config
            self.depth: int = sizes.num_hidden_layers
            self.width: int = sizes.hidden_size
            self.vocabulary_size: int = sizes.vocab_size
        self.weight_bytes = 4 * sum(weight.numel() for weight in skeleton.parameters())
        context = getattr(sizes, "max_position_embeddings", None) or 0
        self.context: int | None = context if context > 0 else None
        start = getattr(sizes, "bos_token_id", None)
        # A model with a vocabulary of its own often keeps the default of its architecture.
        self.start_token = start if start in range(self.vocabulary_size) else None

    @contextmanager
    def _refusing_failures(self) -> Iterator[None]:
        try:
            yield
        except (JaxsemError, MemoryError):
            raise
        except Exception as error:  # Each architecture fails in a way of its own.
            raise JaxsemError(f"transformers cannot run {self.files.name} ({first_line(error)}).") from error

    def _require(self, condition: object, cause: str) -> None:
        require(condition, f"The hidden layers of {self.files.name} cannot be read: {cause}.")

    def load(self, progress: bool) -> None:
        """Fetch the weights, and refuse a model whose layers are not those that the manual defines."""
        import torch
        from transformers import logging

        name = self.files.name
        require(self.files.file(WEIGHTS) or self.files.file(INDEX), f"{name} has no safetensors weights.")
        if not progress:
            logging.disable_progress_bar()
        with self._refusing_failures():
            whole, report = self.loader.from_pretrained(
                self.location,
                config=self.config,
                dtype=torch.float32,
                use_safetensors=True,
                output_loading_info=True,
                **self.options,
            )
        self.model = _text_part(whole)
        # A missing weight would be random. No hidden layer depends on the pooler.
        needed = {id(weight) for weight in self.model.state_dict(keep_vars=True).values()}
        weights = whole.state_dict(keep_vars=True)
        missing = [
            key for key in report["missing_keys"] if id(weights[key]) in needed and "pooler." not in key
        ]
        require(not missing, f"{name} lacks weights that its layers need, such as {sorted(missing)[:1]}.")
        # Before the first block, a token's state cannot depend on the token before it.
        token = self.vocabulary_size // 2
        one, other = (self.states(np.array([[first, token]]))[0][0, 1] for first in (token, token - 1))
        self._require(np.array_equal(one, other), "its first states are not the input to its first block")

    def states(self, ids: np.ndarray) -> list[np.ndarray]:
        """Return the input to each block and then the model's output, each by text, token and coordinate."""
        import torch

        tokens = torch.from_numpy(ids)
        with self._refusing_failures(), torch.inference_mode():
            output = self.model(input_ids=tokens, output_hidden_states=True, return_dict=True)
            states = list(output.hidden_states)
            if self.model.config.model_type in LISTS_OUTPUTS:
                embedded = self.model.get_input_embeddings()(tokens)
                if not torch.equal(states[0], embedded):
                    states = [embedded, *states[:-1]]
            # CLIP, among others, lists its last states as they are before the final norm.
            states[-1] = output.last_hidden_state
            layers = [state.numpy() for state in states]
        self._require(len(layers) == self.depth + 1, f"it gives {len(layers)} states for {self.depth} blocks")
        self._require(
            all(layer.shape[:-1] == ids.shape for layer in layers), "a token has not just one state"
        )
        self._require(all(np.isfinite(layer).all() for layer in layers), "its states hold NaN or infinity")
        return layers
