import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from string import ascii_lowercase

import huggingface_hub.constants
import jax.numpy as jnp
import numpy as np
import pytest
from gensim.models import KeyedVectors
from gensim.test.utils import datapath
from numpy.testing import assert_array_equal

import jaxsem
from jaxsem import JaxsemError, WordVectors
from tests import planted, tiny_models

WORDS = ("the", "King", "king", "café", "москва", "हिन्दी")
# Halves of small numbers, which every precision holds exactly.
VECTORS = np.arange(18, dtype=np.float32).reshape(6, 3) / 2
TABLE = tiny_models.table_of(VECTORS)
LAYER = {"model.layers.0.mlp.weight": np.ones((4, 3), np.float32)}


@pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16])
@pytest.mark.parametrize("kind", tiny_models.KINDS)
def test_the_words_are_the_tokens_that_begin_one_and_hold_only_letters(kind, dtype, tmp_path):
    tensors = {"wte.weight": TABLE.astype(dtype), "wpe.weight": np.ones((99, 3), dtype)}
    folder = tiny_models.write(tmp_path / "model", WORDS, tensors, kind=kind)
    loaded = WordVectors.load(folder)
    assert loaded.words == WORDS and loaded.embedding.vectors.dtype == np.float32
    assert_array_equal(loaded.embedding.vectors, VECTORS)
    assert_array_equal(WordVectors.load(folder, restrict=2).embedding.vectors, VECTORS[:2])


@pytest.mark.parametrize(
    "names, chosen",
    [
        (["model.embed_tokens.weight", "lm_head.weight"], 0),
        (["decoder.embed_tokens.weight", "encoder.embed_tokens.weight", "shared.weight"], 2),
        (["unheard_of"], 0),
    ],
)
def test_the_input_embeddings_are_found(names, chosen, tmp_path):
    tensors = LAYER | {name: TABLE + place for place, name in enumerate(names)}
    loaded = WordVectors.load(tiny_models.write(tmp_path / "model", WORDS, tensors))
    assert loaded.settings["tensor"] == names[chosen]
    assert_array_equal(loaded.embedding.vectors, VECTORS + chosen)


def test_an_ambiguous_tensor_lists_the_candidates_and_an_option_chooses(cli, tmp_path):
    tensors = LAYER | {"a.embed_tokens.weight": TABLE, "b.embed_tokens.weight": TABLE[:, ::-1].copy()}
    tiny_models.write(tmp_path / "model", WORDS, tensors)
    done = cli("query model the king café")
    assert done.code == 2 and "--tensor: a.embed_tokens.weight, b.embed_tokens.weight." in done.err
    assert "москва" in cli("query model the king café --tensor b.embed_tokens.weight").out
    assert "no tensor 'b'" in cli("query model the king café --tensor b").err
    assert "shape (4, 3)" in cli("query model the king café --tensor model.layers.0.mlp.weight").err


TIED = [{}, {"tie_word_embeddings": True}, {"text_config": {"tie_word_embeddings": True}}]
UNTIED = [None, {"tie_word_embeddings": False}, {"text_config": {"tie_word_embeddings": False}}]


@pytest.mark.parametrize("config", TIED + UNTIED)
@pytest.mark.parametrize(
    "stored, asked, cause",
    [
        ("wte.weight", "lm_head.weight", "no tensor 'lm_head.weight'"),
        ("lm_head.weight", None, "no input embeddings.* --tensor lm_head.weight"),
    ],
)
def test_input_and_output_embeddings_stand_for_each_other_only_if_tied(
    stored, asked, cause, config, tmp_path
):
    folder = tiny_models.write(tmp_path / "model", WORDS, LAYER | {stored: TABLE})
    if config is not None:
        (folder / "config.json").write_text(json.dumps(config))
    if config in UNTIED:
        with pytest.raises(JaxsemError, match=cause):
            WordVectors.load(folder, tensor=asked)
    loaded = WordVectors.load(folder, tensor=asked if config in TIED else stored)
    assert loaded.settings["tensor"] == stored
    assert_array_equal(loaded.embedding.vectors, VECTORS)


def test_a_head_under_another_name_is_not_taken_for_a_tied_one(tmp_path):
    folder = tiny_models.write(tmp_path / "model", WORDS, {"wte.weight": TABLE, "embed_out.weight": -TABLE})
    (folder / "config.json").write_text("{}")
    with pytest.raises(JaxsemError, match="no tensor 'lm_head.weight'"):
        WordVectors.load(folder, tensor="lm_head.weight")


TOKENS = np.arange(len(TABLE))
OWN = TOKENS[tiny_models.OTHERS :][: len(WORDS)]


@pytest.mark.parametrize(
    "tensors, expected",
    [
        ({"embeddings": TABLE, "other": -TABLE}, VECTORS),
        ({"embeddings": TABLE, "weights": TOKENS / 2}, VECTORS * OWN[:, None] / 2),
        ({"embeddings": VECTORS[:2], "mapping": TOKENS % 2}, VECTORS[OWN % 2]),
    ],
)
def test_model2vec_maps_and_weights_its_rows(tensors, expected, tmp_path):
    folder = tiny_models.write(tmp_path / "model", WORDS, tensors)
    assert_array_equal(WordVectors.load(folder).embedding.vectors, expected)


@pytest.mark.parametrize("kind", ["wordpiece", "sentencepiece"])
def test_restrict_keeps_the_frequent_words_where_an_alphabet_leads(kind, tmp_path):
    table = tiny_models.table_of(np.pad(VECTORS, [(26, 0), (0, 0)], constant_values=-1))
    folder = tiny_models.write(
        tmp_path / "model", [*ascii_lowercase, *WORDS], {"wte.weight": table}, kind=kind
    )
    first, every = WordVectors.load(folder, restrict=4), WordVectors.load(folder)
    assert first.words == WORDS[:4] and every.words == (*WORDS, *ascii_lowercase)
    assert_array_equal(first.embedding.vectors, VECTORS[:4])
    assert_array_equal(every.embedding.vectors, np.pad(VECTORS, [(0, 26), (0, 0)], constant_values=-1))


@pytest.mark.slow
def test_every_command_takes_a_model(text, tmp_path):
    vectors = jaxsem.embed(text.counts, dim=4, progress=False)
    table = tiny_models.table_of(np.asarray(vectors.embedding.vectors))
    folder = tiny_models.write(tmp_path / "model", vectors.words, {"one": table, "two": 0 * table})
    asked = {"questions": text.questions, "tensor": "one", "progress": False}
    assert jaxsem.evaluate(folder, **asked)["correct"].sum() == 24
    assert jaxsem.align(folder, folder, other_tensor="one", **asked)["cka"].min() > 0.9999
    assert jaxsem.attributes(vectors=folder, **asked).sizes["word"] == len(planted.WORDS)
    assert jaxsem.cspmi(text.counts, vectors=folder, **asked)["accuracy"].sel(bound="estimate").min() == 1


@pytest.mark.parametrize(
    "file, content, cause",
    [
        ("tokenizer.json", None, "folder without tokenizer.json"),
        ("tokenizer.json", b'{"model": ', "tokenizer.json is damaged"),
        ("model.safetensors", None, "no safetensors weights"),
        (
            "model.safetensors",
            b"version https://git-lfs.github.com/spec/v1\n",
            "model.safetensors is damaged",
        ),
        ("model.safetensors.index.json", b"[]", "index.json is damaged"),
        ("model.safetensors.index.json", b'{"weight_map": {"wte.weight": "../gone"}}', "lacks gone"),
    ],
)
def test_a_broken_folder_names_its_cause(file, content, cause, tmp_path):
    folder = tiny_models.write(tmp_path / "model", WORDS, {"wte.weight": TABLE})
    if "index" in file:
        (folder / "model.safetensors").unlink()
    (folder / file).write_bytes(content) if content else (folder / file).unlink()
    with pytest.raises(JaxsemError, match=cause):
        WordVectors.load(folder)


@pytest.mark.parametrize(
    "table, cause",
    [(TABLE.astype(np.int8), "quantised"), (TABLE[:8], "no tensor with a row"), (TABLE * np.nan, "NaN")],
)
def test_weights_that_are_no_embeddings_are_refused(table, cause, tmp_path):
    with pytest.raises(JaxsemError, match=cause):
        WordVectors.load(tiny_models.write(tmp_path / "model", WORDS, {"wte.weight": table}))


def test_slips(tmp_path, monkeypatch):
    folder = tiny_models.write(tmp_path / "model", WORDS, {"wte.weight": TABLE})
    with pytest.raises(JaxsemError, match="Give the folder"):
        WordVectors.load(folder / "model.safetensors")
    with pytest.raises(JaxsemError, match="encoding has no effect"):
        WordVectors.load(folder, encoding="latin-1")
    WordVectors.load(folder).save(tmp_path / "v.txt")
    with pytest.raises(JaxsemError, match="tensor has no effect"):
        WordVectors.load(tmp_path / "v.txt", tensor="wte.weight")
    monkeypatch.setattr("jaxsem.vectors.language_model.find_spec", lambda _: None)
    with pytest.raises(JaxsemError, match=r'pip install "\.\[hub\]"'):
        WordVectors.load(folder)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A Hub on this machine that serves the folders in `tmp_path`, and the files that it has sent."""
    sent = []

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            _, _, model, _, revision, name = self.path.split("/", 5)
            file = tmp_path / model / name
            faults = [
                (model == "gated", 403, "GatedRepo"),
                (model == "forbidden", 403, "Forbidden"),
                (not (tmp_path / model).exists(), 404, "RepoNotFound"),
                (revision != "main", 404, "RevisionNotFound"),
                (not file.exists(), 404, "Unknown" if model == "mirrored" else "EntryNotFound"),
            ]
            status, code = next(((status, code) for applies, status, code in faults if applies), (200, ""))
            content = b"" if code else file.read_bytes()
            self.send_response(status)
            headers = {"X-Error-Code": code, "X-Repo-Commit": "0" * 40, "Content-Length": len(content)}
            for header, value in (headers | {"ETag": hashlib.sha1(content).hexdigest()}).items():
                self.send_header(header, value)
            self.end_headers()
            return name, content

        def do_GET(self):
            name, content = self.do_HEAD()
            sent.append(name)
            self.wfile.write(b"" if "/dropped/" in self.path else content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(huggingface_hub.constants, name, value)
        yield sent
        server.shutdown()


@pytest.mark.parametrize("is_sharded", [False, True])
def test_only_the_needed_files_are_fetched_and_only_once(is_sharded, hub, tmp_path, monkeypatch):
    embeddings = {"model.embed_tokens.weight": TABLE}
    shards = [LAYER, embeddings, {"lm_head.weight": -TABLE}] if is_sharded else [LAYER | embeddings]
    tiny_models.write(tmp_path / "model", WORDS, *shards)
    for is_offline in (False, False, True):
        monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", is_offline)
        assert_array_equal(WordVectors.load("hf:owner/model").embedding.vectors, VECTORS)
    weights = ["model.safetensors.index.json", "part-1.safetensors"] if is_sharded else ["model.safetensors"]
    assert hub == ["tokenizer.json", *weights]
    with pytest.raises(JaxsemError, match="not in the cache"):
        WordVectors.load("hf:owner/other")


def test_a_mirror_need_not_say_why_it_lacks_a_file(hub, tmp_path):
    tiny_models.write(tmp_path / "mirrored", WORDS, {"wte.weight": TABLE})
    assert_array_equal(WordVectors.load("hf:owner/mirrored").embedding.vectors, VECTORS)


def test_a_connection_that_drops_gives_a_message(hub, tmp_path, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda _: None)
    tiny_models.write(tmp_path / "dropped", WORDS, {"wte.weight": TABLE})
    with pytest.raises(JaxsemError, match="hf:owner/dropped could not be fetched"):
        WordVectors.load("hf:owner/dropped")


@pytest.mark.parametrize("is_local", [False, True])
@pytest.mark.parametrize("part, tokenizer", [("0_Static", "0_Static"), ("text_encoder_2", "tokenizer_2")])
def test_a_model_in_a_subfolder(part, tokenizer, is_local, hub, tmp_path):
    folder = tiny_models.write(tmp_path / "pipeline" / part, WORDS, {"shared.weight": TABLE})
    folder.with_name(tokenizer).mkdir(exist_ok=True)
    (folder / "tokenizer.json").rename(folder.with_name(tokenizer) / "tokenizer.json")
    top = folder.parent if is_local else "hf:owner/pipeline"
    assert_array_equal(WordVectors.load(f"{top}/{part}").embedding.vectors, VECTORS)
    with pytest.raises(JaxsemError, match="in a subfolder, add that to the name"):
        WordVectors.load(top)


@pytest.mark.parametrize(
    "name, cause",
    [
        ("owner/gated", "is gated"),
        ("owner/missing", "is not on huggingface.co"),
        ("owner/forbidden", "403"),
        ("owner/pickled", "no safetensors weights"),
        ("owner/pickled@v9", "no revision 'v9'"),
        ("owner/empty", "without tokenizer.json"),
        ("a b/c", "not a model's name"),
        ("", "not a model's name"),
    ],
)
def test_a_model_that_cannot_be_had_names_the_cause(name, cause, hub, tmp_path):
    folder = tiny_models.write(tmp_path / "pickled", WORDS, LAYER)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    (tmp_path / "empty").mkdir()
    with pytest.raises(JaxsemError, match=cause):
        WordVectors.load(f"hf:{name}")
    assert "pytorch_model.bin" not in hub


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, tensor, marker",
    [
        ("distilbert/distilgpt2", "transformer.wte.weight", "Ġ"),
        ("distilbert/distilbert-base-uncased", "distilbert.embeddings.word_embeddings.weight", ""),
        ("google-t5/t5-small", "shared.weight", "▁"),
    ],
)
def test_published_models(name, tensor, marker):
    try:
        tokenizer = huggingface_hub.hf_hub_download(name, "tokenizer.json")
    except OSError:
        pytest.skip("The Hugging Face Hub cannot be reached.")
    loaded = WordVectors.load(f"hf:{name}")

    # Both files are read here without their libraries.
    with open(tokenizer, encoding="utf-8") as file:
        vocabulary = json.load(file)["model"]["vocab"]
    tokens = [token for token, _ in vocabulary] if marker == "▁" else sorted(vocabulary, key=vocabulary.get)
    ids = {
        token.removeprefix(marker): index for index, token in enumerate(tokens) if token.startswith(marker)
    }
    plain = [word for word in ids if word.isascii() and word.isalpha()]
    if not marker:  # BERT's alphabet comes first, and goes last.
        plain.sort(key=lambda word: len(word) == 1)
    assert [word for word in loaded.words if word.isascii()] == plain and len(plain) > 15_000
    raw = np.memmap(huggingface_hub.hf_hub_download(name, "model.safetensors"), mode="r")
    start = 8 + int(raw[:8].view("<u8")[0])
    entry = json.loads(bytes(raw[8:start]))[tensor]
    table = raw[start:][slice(*entry["data_offsets"])].view("<f4").reshape(entry["shape"])
    assert_array_equal(loaded.embedding.vectors[loaded.words.index("water")], table[ids["water"]])

    peer, questions = KeyedVectors(table.shape[1]), datapath("questions-words.txt")
    peer.add_vectors(loaded.words[:2500], np.asarray(loaded.embedding.vectors)[:2500])
    total = peer.evaluate_word_analogies(questions)[1][-1]
    ours = jaxsem.evaluate(f"hf:{name}", questions, restrict=2500)
    assert ours["answered"].sum() == len(total["correct"]) + len(total["incorrect"])
    assert ours["correct"].sum() == len(total["correct"]) > 100
