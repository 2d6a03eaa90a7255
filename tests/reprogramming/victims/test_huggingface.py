import numpy as np
import pytest

from offlabel_core.errors import InputError
from reprogramming import HuggingFaceClassifier, load_huggingface_victim

ENTRIES = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "[MASK]", "!", "a", "the", "##ing", "film", "good"]
TEXTS = ["good", "the good film " * 9, "", "a film", "film good"]
ENCODER = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
ENCODER |= {"intermediate_size": 8, "max_position_embeddings": 12}
DECODER = {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": 12}
XLNET = {"d_model": 8, "n_layer": 1, "n_head": 1, "d_inner": 8}


@pytest.fixture
def save_model(tmp_path):
    """Returns a function that saves a small random model and its tokenizer in `tmp_path`."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")

    def save(class_name, padding_side="right", has_tokenizer=True, **options):
        model_class = getattr(transformers, class_name)
        options = {
            "vocab_size": len(ENTRIES),
            "initializer_range": 0.5,
            "pad_token_id": 1,
        } | options
        torch.manual_seed(0)
        model = model_class(model_class.config_class(**options)).eval()
        model.save_pretrained(tmp_path)
        if not has_tokenizer:
            return model, None
        (tmp_path / "vocab.txt").write_text("\n".join(ENTRIES))
        tokenizer = transformers.BertTokenizer.from_pretrained(
            tmp_path, model_max_length=12, padding_side=padding_side
        )
        tokenizer.save_pretrained(tmp_path)
        return model, tokenizer

    return save


@pytest.mark.parametrize(
    ("architecture", "options", "max_length"),
    [
        ("Bert", ENCODER | {"num_labels": 3}, 12),
        ("Bert", ENCODER | {"num_labels": 1}, 12),
        ("Bert", ENCODER | {"padding_side": "left"}, 12),
        ("Roberta", ENCODER, 10),
        ("GPT2", DECODER | {"pad_token_id": 4}, 12),
        ("GPT2", DECODER | {"pad_token_id": None}, 12),
        ("XLNet", XLNET | {"padding_side": "left"}, 12),
        ("XLNet", XLNET, 12),
    ],
)
def test_classifier_in_batch_matches_model_on_single_texts(
    save_model, tmp_path, architecture, options, max_length
):
    model, tokenizer = save_model(f"{architecture}ForSequenceClassification", **options)
    expected = []
    for text in TEXTS:
        encoded = tokenizer(text, truncation=True, max_length=max_length, return_tensors="pt")
        logits = model(**encoded).logits[0].detach()
        positive = logits[0].sigmoid()
        expected.append(logits.softmax(-1) if len(logits) > 1 else [1 - positive, positive])
    np.testing.assert_allclose(HuggingFaceClassifier(str(tmp_path))(TEXTS), expected, atol=1e-5)


def test_load_huggingface_victim_has_class_names_and_whole_words(save_model, tmp_path):
    save_model("BertForSequenceClassification", **ENCODER, id2label={0: "sad", 1: "glad"})
    victim = load_huggingface_victim(str(tmp_path))
    assert victim.class_names == ("sad", "glad")
    assert victim.vocabulary.tokens == ("film", "good", "a", "the")


@pytest.mark.parametrize(
    ("class_name", "options", "message"),
    [
        ("BertModel", {}, "not a trained text classifier"),
        ("BertForTokenClassification", {}, "does not classify whole texts"),
        ("BertForSequenceClassification", {"has_tokenizer": False}, "tokenizer"),
        ("BertForSequenceClassification", {"problem_type": "regression"}, "regression head"),
        (
            "BertForSequenceClassification",
            {"problem_type": "multi_label_classification"},
            "multi-label head",
        ),
    ],
)
def test_classifier_with_unsupported_model_names_cause(
    save_model, tmp_path, class_name, options, message
):
    save_model(class_name, **ENCODER, **options)
    with pytest.raises(InputError, match=f"(has no|is|has a) .*{message}|load the {message}"):
        HuggingFaceClassifier(str(tmp_path))


def test_classifier_with_adapter_directory_names_merge_remedy(save_model, tmp_path):
    save_model("BertModel", **ENCODER)
    adapter_directory = tmp_path / "adapter"
    adapter_directory.mkdir()
    config = f'{{"peft_type": "LORA", "base_model_name_or_path": "{tmp_path}"}}'
    (adapter_directory / "adapter_config.json").write_text(config)
    with pytest.raises(InputError, match="merge_and_unload"):
        HuggingFaceClassifier(str(adapter_directory))
