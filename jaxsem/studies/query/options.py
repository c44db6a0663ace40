"""The options of `query`."""

from ...core.options import Option, argument
from ...core.parsing import text
from ...errors import whole
from ..options import VectorInput


class QueryOptions(VectorInput):
    a: Option[str, str] = argument(text, "The first word of the known pair, such as man.", kw_only=False)
    b: Option[str, str] = argument(text, "The second word of the known pair, such as king.", kw_only=False)
    c: Option[str, str] = argument(text, "The word whose partner is sought, such as woman.", kw_only=False)
    top: Option[int, int] = Option(whole, "How many answers to give.", 10)
