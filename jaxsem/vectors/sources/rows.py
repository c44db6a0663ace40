"""What the readers of word2vec's two formats share."""

import re
from collections.abc import Iterator

import numpy as np

MAX_WORD_BYTES = 2048
ENCODING_REMEDY = "Give its encoding, as in --encoding latin-1, which accepts any bytes."
NUMBER = re.compile(r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
Row = tuple[str, str, np.ndarray]  # where it stands, the word, the vector
Table = tuple[int | None, int, Iterator[Row]]  # the rows that the header declares, their width, and the rows
