"""Hidden layers of tiny random models, against the inputs of their blocks. These need the extra `layers`."""

import json
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import jaxsem
from jaxsem import JaxsemError, WordVectors

pytestmark = [pytest.mark.slow, pytest.mark.layers]
geometry = partial(jaxsem.geometry, concept="weekdays", shuffles=100, progress=False)
DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"]
SMALL = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 2, "num_attention_heads": 2}
LLAMA = SMALL | {"num_key_value_heads": 2, "head_dim": 4, "initializer_range": 0.5, "bos_token_id": 1}
GPT2 = {"n_embd": 8, "n_layer": 2, "n_head": 2, "n_positions": 16, "initializer_range": 0.5}
VISION = SMALL | {"image_size": 4, "patch_size": 2}
T5 = {"d_model": 8, "d_kv": 4, "d_ff": 8, "num_layers": 2, "num_heads": 2}
OPT = SMALL | {"word_embed_proj_dim": 4, "ffn_dim": 8, "init_std": 0.5, "bos_token_id": 1, "pad_token_id": 0}
BART = {"d_model": 8, "encoder_layers": 2, "decoder_layers": 1, "encoder_ffn_dim": 8, "decoder_ffn_dim": 8}
BART |= {"encoder_attention_heads": 2, "decoder_attention_heads": 2, "bos_token_id": 1, "pad_token_id": 0}
MAMBA = {"hidden_size": 8, "num_hidden_layers": 2, "state_size": 2, "bos_token_id": 1}
MAMBA2 = MAMBA | {"num_heads": 2, "head_dim": 8, "n_groups": 1, "chunk_size": 32}
# For each case: the class, its sizes, the path of its blocks, and the tokens before the text.
MODELS = {
    "tokenizer that adds its own space": ("LlamaModel", LLAMA, "layers", ["<s>"]),
    "text model within a larger one": (
        "Gemma3ForConditionalGeneration",
        {"text_config": LLAMA, "vision_config": VISION, "mm_tokens_per_image": 4},
        "model.language_model.layers",
        ["<s>"],
    ),
    "last layer of another width": ("OPTModel", OPT, "decoder.layers", ["<s>"]),
    "encoder saved alone": ("T5EncoderModel", T5, "encoder.block", []),
    "start token beyond the vocabulary": ("GPT2Model", GPT2, "h", []),
    "no start token": ("GPT2LMHeadModel", GPT2 | {"bos_token_id": None}, "transformer.h", []),
    "encoder and decoder": ("BartModel", BART, "encoder.layers", ["<s>"]),
    "masked model": ("BertForMaskedLM", SMALL, "bert.encoder.layer", []),
    "mamba": ("MambaModel", MAMBA, "layers", ["<s>"]),
    "mamba 2": ("Mamba2Model", MAMBA2, "layers", ["<s>"]),
    "falcon mamba": ("FalconMambaModel", MAMBA, "layers", ["<s>"]),
    "rwkv": ("RwkvModel", {"hidden_size": 8, "num_hidden_layers": 2, "bos_token_id": 1}, "blocks", ["<s>"]),
    "clip's text model": ("CLIPTextModel", SMALL | {"bos_token_id": 1}, "encoder.layers", ["<s>"]),
    "all of clip": (
        "CLIPModel",
        {"text_config": SMALL | {"bos_token_id": 1}, "vision_config": VISION},
        "text_model.encoder.layers",
        ["<s>"],
    ),
}


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    pytest.importorskip("torch")
    pytest.importorskip("transformers")
    monkeypatch.chdir(tmp_path)


def sentence_piece(adds_space=False):
    """Return a BPE whose words are the days and their starts. Llama 2's file has `adds_space`."""
    from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

    words = [*DAYS, "The", "word"]
    pieces = dict.fromkeys(f"▁{word}"[:end] for word in words for end in range(2, len(word) + 2))
    tokens = ["<unk>", "<s>", "</s>", "▁", *sorted(set("".join(words))), *pieces]
    merges = [(piece[:-1], piece[-1]) for piece in pieces]
    tokenizer = Tokenizer(
        models.BPE({token: at for at, token in enumerate(tokens)}, merges, unk_token="<unk>")
    )
    tokenizer.add_special_tokens(tokens[:3])
    tokenizer.decoder = decoders.Replace("▁", " ")
    if adds_space:
        tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
        tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    else:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first", split=False)
    return tokenizer


def saved(class_name, sizes, tokenizer=None):
    """Return a model with random weights, which is also written to the folder `model`."""
    import torch
    import transformers

    tokenizer = tokenizer or sentence_piece()
    vocabulary = {"vocab_size": tokenizer.get_vocab_size()}
    sizes = sizes | (
        {"text_config": sizes["text_config"] | vocabulary} if "text_config" in sizes else vocabulary
    )
    torch.manual_seed(0)
    kind = getattr(transformers, class_name)
    model = kind(kind.config_class(**sizes)).eval()
    model.save_pretrained("model")
    tokenizer.save("model/tokenizer.json")
    return model


def defined_layers(model, blocks_path, texts):
    """Return what each block is given and what the model returns, by text, token and coordinate."""
    import torch
    from transformers import PreTrainedModel

    steps = blocks_path.split(".")
    holders = [model.get_submodule(".".join(steps[:end])) for end in range(len(steps))]
    text_model = [holder for holder in holders if isinstance(holder, PreTrainedModel)][-1]
    states = []
    for block in model.get_submodule(blocks_path):
        block.register_forward_pre_hook(lambda _, given: states.append(given[0]))
    ids = torch.tensor([[sentence_piece().token_to_id(token) for token in text] for text in texts])
    with torch.no_grad():
        states.append(text_model(input_ids=ids).last_hidden_state)
    return [state.numpy() for state in states]


def change_config(**changes):
    with open("model/config.json") as file:
        config = json.load(file)
    with open("model/config.json", "w") as file:
        json.dump(config | changes, file)


def rows_of(vectors, words):
    return np.array([vectors[word] for word in words])


@pytest.mark.parametrize("case", MODELS)
def test_a_layer_is_the_input_to_a_block_and_the_last_is_the_output(case):
    class_name, sizes, blocks, start = MODELS[case]
    model = saved(class_name, sizes, sentence_piece(adds_space="own space" in case))
    layers = defined_layers(model, blocks, [[*start, "▁The", "▁word", f"▁{day}"] for day in DAYS])
    assert len(layers) == 3
    for layer, states in enumerate(layers):
        vectors = WordVectors.load("model", layer=layer, raw_states=True)
        assert_allclose(rows_of(vectors, DAYS), states[:, -1], atol=2e-5)


@pytest.mark.parametrize("adds_space", [False, True])
def test_a_bare_word_follows_the_start_token_at_once(adds_space):
    model = saved("LlamaModel", LLAMA, sentence_piece(adds_space))
    states = defined_layers(model, "layers", [["<s>", f"▁{day}"] for day in DAYS])[2]
    vectors = WordVectors.load("model", layer=2, prompt="{}", raw_states=True)
    assert_allclose(rows_of(vectors, DAYS), states[:, -1], atol=2e-5)


@pytest.mark.parametrize("adds_space", [False, True])
@pytest.mark.parametrize("prompt, before, after", [("{}", [], []), ("The {} word", ["▁The"], ["▁word"])])
def test_a_word_is_the_mean_of_its_own_tokens(adds_space, prompt, before, after):
    """The space before "on" is a token of its own, and the tokenizer lacks the z of "zoo"."""
    from jaxsem.vectors.layers import hidden_vectors

    model = saved("LlamaModel", LLAMA, sentence_piece(adds_space))
    states = defined_layers(model, "layers", [["<s>", *before, "▁", "o", "n", *after]])[1][0]
    ((on, zoo),) = hidden_vectors("model", ["on", "zoo"], [1], False, prompt, True)
    assert_allclose(on, states[2 + len(before) :][:2].mean(0), atol=2e-5)
    assert not zoo.any()
    assert not hidden_vectors("model", ["on", "zoo"], [1], False, prompt, False)[0][1].any()


def test_states_are_standardised_whatever_the_gains_of_the_last_norm():
    model = saved("GPT2Model", GPT2)
    raw = WordVectors.load("model", layer=2, raw_states=True)
    table = np.asarray(raw.embedding.vectors, float)
    expected = (table - table.mean(0)) / table.std(0)
    model.ln_f.weight.data[:2] = 100
    model.ln_f.weight.data[7] = 0
    model.ln_f.bias.data += 3
    model.save_pretrained("model")
    vectors = WordVectors.load("model", layer=2)
    assert vectors.settings.items() >= {"layer": 2, "prompt": "The word {}", "raw_states": False}.items()
    assert_allclose(vectors.embedding.vectors[:, :7], expected[:, :7], atol=1e-4)
    assert not vectors.embedding.vectors[:, 7].any()


def test_a_vector_does_not_depend_on_the_other_words(monkeypatch):
    monkeypatch.setattr("jaxsem.vectors.layers.REFERENCE_WORDS", 20)
    saved("GPT2Model", GPT2)
    every = WordVectors.load("model", layer=1)
    few = WordVectors.load("model", layer=1, restrict=2)
    assert_allclose(few.embedding.vectors, every.embedding.vectors[:2], atol=1e-5)
    assert_allclose(geometry("model", layer=1)["overlap"][0], geometry(every)["overlap"], atol=1e-4)


def test_the_words_of_a_tokenizer_that_marks_their_ends():
    from tokenizers import Tokenizer, models, pre_tokenizers

    letters = list("abcdefghijkl")
    tokens = ["<s>", *letters, *(f"{letter}</w>" for letter in letters)]
    tokenizer = Tokenizer(
        models.BPE({token: at for at, token in enumerate(tokens)}, [], end_of_word_suffix="</w>")
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    saved("CLIPTextModel", SMALL | {"bos_token_id": 0}, tokenizer)
    vectors = WordVectors.load("model", layer=2, prompt="a {}")
    assert list(vectors.words) == letters
    assert_allclose(vectors.embedding.vectors.std(0), 1, atol=1e-5)


def test_layers_of_two_widths_share_a_result():
    saved("OPTModel", OPT)
    questions = {"days": [DAYS[start : start + 4] for start in range(4)]}
    options = {"questions": questions, "progress": False}
    both = jaxsem.evaluate("model", layer=[1, 2], **options)
    for layer in (1, 2):
        alone = jaxsem.evaluate(WordVectors.load("model", layer=layer), **options)
        assert_array_equal(both["correct"].sel(layer=layer), alone["correct"])
    aligned = jaxsem.align("model", WordVectors.load("model", layer=2), layer=[2, 1], **options)
    assert aligned["width"].sel(side="first", layer=[1, 2]).values.tolist() == [8, 4]
    assert (
        aligned["procrustes_error"].sel(layer=2).max() < 1e-3 < aligned["procrustes_error"].sel(layer=1).min()
    )
    attributes = jaxsem.attributes(vectors="model", layer=[2, 1], **options)
    assert attributes["stability"].count("attribute").sel(layer=[1, 2]).values.tolist() == [8, 4]
    jaxsem.report(attributes)


@pytest.mark.parametrize(
    "config, options, cause",
    [
        ({}, {"layer": 3}, "layers 0 to 2; got 3"),
        ({}, {"prompt": "word " * 16 + "{}"}, "has up to 17 tokens.* holds 16"),
        ({"n_embd": 2**17, "n_layer": 16}, {}, r"in float32 needs about 13,19\d\.\d GB"),
        ({"vocab_size": 20}, {}, "more tokens than the model's 20"),
        ({"quantization_config": {"quant_method": "gptq"}}, {}, "is quantised"),
        ({"model_type": "vit"}, {}, "takes no text"),
        ({}, {}, "no safetensors"),
    ],
)
def test_what_the_configuration_shows_is_refused_without_the_weights(config, options, cause, tmp_path):
    saved("GPT2Model", GPT2)
    change_config(**config)
    (tmp_path / "model/model.safetensors").rename("model/pytorch_model.bin")
    with pytest.raises(JaxsemError, match=cause):
        WordVectors.load("model", **{"layer": 1} | options)


def test_missing_weights_are_refused():
    saved("GPT2Model", GPT2)
    change_config(n_layer=3)
    with pytest.raises(JaxsemError, match=r"lacks weights.*h\.2"):
        WordVectors.load("model", layer=1)


def test_a_model_whose_layers_are_shifted_is_refused_if_it_is_not_known(monkeypatch):
    monkeypatch.setattr("jaxsem.vectors.network.LISTS_OUTPUTS", ())
    saved("MambaModel", MAMBA)
    with pytest.raises(JaxsemError, match="not the input to its first block"):
        WordVectors.load("model", layer=1)


def test_a_model_that_pools_its_tokens_is_refused_in_one_line():
    saved("FunnelModel", {"block_sizes": [1, 1], "d_model": 8, "n_head": 2, "d_head": 4, "d_inner": 8})
    with pytest.raises(JaxsemError, match=r"\A[^\n]*cannot[^\n]*\Z"):
        WordVectors.load("model", layer=1)


def test_a_models_own_code_is_not_run(tmp_path):
    saved("GPT2Model", GPT2)
    (tmp_path / "model/own.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    change_config(model_type="own", auto_map={"AutoConfig": "own.Config", "AutoModel": "own.Model"})
    with pytest.raises(JaxsemError, match="cannot run"):
        WordVectors.load("model", layer=1)
    assert not (tmp_path / "ran").exists()
