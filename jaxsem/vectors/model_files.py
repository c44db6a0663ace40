"""The files of a language model, in a folder or on the Hugging Face Hub."""

from http import HTTPStatus
from importlib.util import find_spec
from pathlib import Path, PurePath, PurePosixPath

from ..core.parsing import PathLike
from ..errors import JaxsemError, require
from ..io.output import as_path

HUB_PREFIX = "hf:"
TOKENIZER, WEIGHTS, INDEX = "tokenizer.json", "model.safetensors", "model.safetensors.index.json"


def is_model(location: PathLike) -> bool:
    return as_path(location).is_dir() or (
        str(location).startswith(HUB_PREFIX) and not as_path(location).exists()
    )


class ModelFiles:
    """A file of the Hub is fetched when it is first asked for, into the Hub's own cache."""

    def __init__(self, location: PathLike) -> None:
        self.name, self.is_local = str(location), as_path(location).is_dir()
        require(
            all(map(find_spec, ("huggingface_hub", "safetensors"))),
            f'{self.name} is taken for a language model, which needs an extra: pip install "jaxsem[hub]".',
        )
        place, _, self.revision = self.name.removeprefix(HUB_PREFIX).partition("@")
        self.repository = "/".join(place.split("/")[:2])
        self.folder = as_path(location) if self.is_local else PurePosixPath(*place.split("/")[2:])

    def other_weights(self) -> list[Path]:
        """An adapter's file may hold a copy of the embeddings, but without its own change to them."""
        found = Path(self.folder).glob("*.safetensors") if self.is_local else ()
        return sorted(path for path in found if not path.name.startswith("adapter"))

    def file(self, name: str, folder: PurePath | None = None) -> Path | None:
        path = (folder or self.folder) / name
        if self.is_local:
            return Path(path) if Path(path).is_file() else None
        from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

        revision = self.revision or None
        try:
            return Path(hf_hub_download(self.repository, str(path), revision=revision))
        except errors.GatedRepoError:
            problem = "is gated. Accept its terms on huggingface.co, then set HF_TOKEN or run `hf auth login`"
        except errors.RevisionNotFoundError:
            problem = f"does not exist: that model has no revision {revision!r}"
        except errors.RepositoryNotFoundError:
            problem = "is not on huggingface.co, or is private. Check the name, or set HF_TOKEN"
        except errors.HFValidationError:
            problem = "is not a model's name. Write hf:OWNER/NAME, as in hf:openai-community/gpt2"
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.LocalEntryNotFoundError as error:
            # A mirror answers with a bare 404. The tokenizer is asked for first, and proves the model's name.
            status = getattr(getattr(error.__cause__, "response", None), "status_code", None)
            # Offline, an index in the cache shows that the weights are in shards.
            index = try_to_load_from_cache(self.repository, str(self.folder / INDEX), revision=revision)
            if (name != TOKENIZER and status == HTTPStatus.NOT_FOUND) or (
                name == WEIGHTS and isinstance(index, str)
            ):
                return None
            problem = (
                f"did not give its {name} ({_first_line(error.__cause__ or error)}), which is not in the "
                "cache. Check the name, your access and your connection, or give a folder with the model"
            )
        except Exception as error:  # The Hub's client lets through the errors of whichever transport it uses.
            problem = f"could not be fetched ({_first_line(error)})"
        raise JaxsemError(f"{self.name} {problem}.")


def _first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")
