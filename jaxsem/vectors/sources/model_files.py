"""The files of a language model, in a folder or on the Hugging Face Hub."""

import re
from dataclasses import dataclass, replace
from http import HTTPStatus
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from ...core.errors import JaxsemError, require
from ...core.parsing import PathLike
from ...files.output import as_path

HUB_PREFIX = "hf:"
TOKENIZER, WEIGHTS, INDEX = "tokenizer.json", "model.safetensors", "model.safetensors.index.json"


@dataclass(frozen=True)
class LocalModel:
    name: str
    folder: Path

    def file(self, name: str) -> Path | None:
        return self.folder / name if (self.folder / name).is_file() else None

    def index(self) -> Path | None:
        return self.file(INDEX)

    def weights(self) -> list[Path]:
        """The files of weights, where no index lists them."""
        return [whole] if (whole := self.file(WEIGHTS)) else sorted(self.folder.glob("*.safetensors"))


@dataclass(frozen=True)
class HubModel:
    """Each file is fetched when it is first asked for, into the Hub's own cache."""

    name: str
    repository: str
    revision: str | None
    folder: PurePosixPath

    def file(self, name: str) -> Path | None:
        from huggingface_hub import errors, hf_hub_download

        try:
            return Path(hf_hub_download(self.repository, str(self.folder / name), revision=self.revision))
        except errors.GatedRepoError:
            problem = "is gated. Accept its terms on huggingface.co, then set HF_TOKEN or run `hf auth login`"
        except errors.RevisionNotFoundError:
            problem = f"does not exist: that model has no revision {self.revision!r}"
        except errors.RepositoryNotFoundError:
            problem = "is not on huggingface.co, or is private. Check the name, or set HF_TOKEN"
        except errors.HFValidationError:
            problem = "is not a model's name. Write hf:OWNER/NAME, as in hf:openai-community/gpt2"
        except errors.RemoteEntryNotFoundError:
            return None
        except errors.LocalEntryNotFoundError as error:
            # A mirror answers with a bare 404. The tokenizer is asked for first, and proves the model's name.
            answer = getattr(error.__cause__, "response", None)
            if name != TOKENIZER and getattr(answer, "status_code", None) == HTTPStatus.NOT_FOUND:
                return None
            raise JaxsemError(
                f"Could not fetch {name} of {self.name} ({_first_line(error.__cause__ or error)}), and it is "
                "not in the cache. Check the name, your access and your connection, or give a folder with "
                "the model."
            ) from None
        except Exception as error:  # The Hub's client lets through the errors of whichever transport it uses.
            problem = f"could not be fetched ({_first_line(error)})"
        raise JaxsemError(f"{self.name} {problem}.")

    def index(self) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        # Offline, nobody could say that a model whose whole weights are in the cache has no index.
        whole = try_to_load_from_cache(self.repository, str(self.folder / WEIGHTS), revision=self.revision)
        return None if isinstance(whole, str) else self.file(INDEX)

    def weights(self) -> list[Path]:
        return [whole] if (whole := self.file(WEIGHTS)) else []


def _first_line(error: BaseException) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0].rstrip(".")


ModelFiles = LocalModel | HubModel


def is_on_hub(location: PathLike) -> bool:
    return str(location).startswith(HUB_PREFIX) and not as_path(location).exists()


def model_files(location: PathLike) -> ModelFiles:
    name = str(location)
    require(
        all(map(find_spec, ("huggingface_hub", "safetensors"))),
        f'{name} is taken for a language model, which needs the extra hub: pip install "jaxsem[hub]".',
    )
    if not is_on_hub(name):
        return LocalModel(name, as_path(name))
    place, _, revision = name.removeprefix(HUB_PREFIX).partition("@")
    parts = place.split("/")
    return HubModel(name, "/".join(parts[:2]), revision or None, PurePosixPath(*parts[2:]))


def tokenizer_file(model: ModelFiles) -> Path:
    """A pipeline keeps the tokenizer of text_encoder_2/ apart, in tokenizer_2/."""
    holder = model
    if encoder := re.fullmatch(r"text_encoder(_\d+)?", model.folder.name):
        holder = replace(model, folder=model.folder.with_name(f"tokenizer{encoder[1] or ''}"))  # type: ignore[arg-type]
    if path := holder.file(TOKENIZER) or model.file(TOKENIZER):
        return path
    raise JaxsemError(
        f"{model.name} is a folder without {TOKENIZER}. Give a vector file, or a language model with its "
        "fast tokenizer. If the model lies in a subfolder, add that to the name, as in NAME/text_encoder."
    )
