"""The command evaluate."""

from ..command import Command
from .options import EvaluateOptions

COMMAND = Command(
    __name__,
    EvaluateOptions,
    """Score word vectors, or a language model's, on analogy questions and word similarity.

    Example: jaxsem evaluate hf:openai-community/gpt2 --dims 10,30,100,300 --out results/gpt2
    """,
    uses_devices=False,
    has_json=True,
)
