"""Public data sets that are fetched once, by name."""

from pathlib import Path

from ..core.parsing import PathLike
from ..errors import JaxsemError
from ..system.caches import cache_folder
from .output import as_path

DOWNLOADS = {
    "text8": ("text8.zip", "https://mattmahoney.net/dc/text8.zip", "md5:f26f94c5209bc6159618bad4a559ff81"),
    "google": (
        "questions-words.txt",
        "https://raw.githubusercontent.com/tmikolov/word2vec/master/questions-words.txt",
        "sha256:8c29b3332afc46f3fb8be04cb5297bf96f39aa7131272dff57869b4485b22a36",
    ),
}


def resolve(source: PathLike, name: str) -> Path:
    """The cached download if `source` is `name` and no such file exists; otherwise `source` itself."""
    if str(source) != name or Path(source).exists():
        return as_path(source)
    import pooch

    file_name, url, checksum = DOWNLOADS[name]
    cache = cache_folder()
    try:
        return Path(pooch.retrieve(url, checksum, fname=file_name, path=cache))
    except (OSError, ValueError) as error:
        reason = type(error).__name__ if isinstance(error, OSError) else "its checksum is wrong"
        raise JaxsemError(
            f"Could not download {name} ({reason}). If you are offline, fetch {url} elsewhere, "
            f"then give its path or save it as {cache / file_name}."
        ) from error
