"""What the readers of word2vec's two formats share."""

import re
from collections.abc import Iterator

import numpy as np

from ...core.errors import JaxsemError

MAX_WORD_BYTES = 2048
ENCODING_REMEDY = "Give its encoding, as in --encoding latin-1."
NUMBER = re.compile(r"[-+]?((\d+([.,]\d*)?|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)
# Where it stands; the word, with bytes that cannot be decoded as surrogates; and the vector, or its fault.
Row = tuple[str, str, np.ndarray | JaxsemError]
Table = tuple[int | None, int, Iterator[Row]]  # the rows that the header declares, their width, and the rows
