"""A Hugging Face text classifier as a victim, and the words that its tokenizer knows."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from offlabel_core.errors import InputError, import_extra, require
from offlabel_core.io.hashing import compute_fingerprint
from offlabel_core.victims.oracle import Oracle
from reprogramming.data.vocabulary import Tokeniser, Vocabulary
from reprogramming.victims.function_victim import FunctionVictim

# Enough rows to keep the matrix products efficient, and few enough to need little padding.
_TOKENS_PER_PASS = 1024
_DEFAULT_MAX_LENGTH = 512
_MIN_UNSET_MAX_LENGTH = 10**9  # a tokenizer with no limit reports 1e30
_OTHER_HEAD = re.compile("TokenClassification|MultipleChoice|QuestionAnswering")
_WRAPPER_REMEDY = "wrap it in a py: function that returns the decision that your service makes"

Pretrained = Any  # a model or tokenizer of transformers, which is an optional dependency


class HuggingFaceClassifier:
    """Maps texts to probabilities [n, classes] with a sequence classification model.

    Args:
      name: a model on the Hugging Face Hub, or a directory written by `save_pretrained`.

    Attributes:
      classes_: the class of each column. A model with one logit has two: "not NAME" and "NAME".

    Raises:
      InputError: the model cannot be loaded, or does not assign one class to each text.
    """

    def __init__(self, name: str) -> None:
        self._torch = import_extra("torch", "hf")
        self._model, loading_info = _load_pretrained(
            "AutoModelForSequenceClassification", name, output_loading_info=True, dtype="float32"
        )
        config = self._model.config
        _require_single_label_head(name, config, loading_info["missing_keys"])
        labels = tuple(str(config.id2label[index]) for index in range(config.num_labels))
        self.classes_ = labels if len(labels) > 1 else (f"not {labels[0]}", labels[0])
        self._tokenizer = _load_tokenizer(name)
        self._max_length = _get_max_length(self._model, self._tokenizer)
        # A decoder finds a text's end by the pad id, and rejects batches if it has none.
        pad_id = getattr(config.get_text_config(), "pad_token_id", None)
        self._can_batch = pad_id is not None
        self._can_pad = (
            self._tokenizer.pad_token_id == pad_id
            and self._tokenizer.padding_side == "right"  # left padding shifts the positions
            and getattr(config, "summary_type", None) != "last"  # XLNet reads the last position
            and "attention_mask" in self._tokenizer.model_input_names
        )

    def __call__(self, texts: Sequence[str]) -> np.ndarray:
        """Returns the probabilities that the model gives each text when it is sent alone."""
        require(
            isinstance(texts[0], str), "An hf: victim reads text; for spectra, give a py: victim."
        )
        encoded = self._tokenizer(list(texts), truncation=True, max_length=self._max_length)
        lengths = np.array([len(ids) for ids in encoded["input_ids"]])
        pending = np.argsort(-lengths, kind="stable")
        scores = np.empty((len(texts), len(self.classes_)), np.float32)
        while len(pending):
            batch_size = self._choose_batch_size(lengths[pending])
            rows, pending = pending[:batch_size], pending[batch_size:]
            batch = self._tokenizer.pad(
                {key: [column[row] for row in rows] for key, column in encoded.items()},
                padding=self._can_batch and self._can_pad,
                return_tensors="pt",
            )
            with self._torch.inference_mode():
                logits = self._model(**batch).logits
                if logits.shape[-1] == 1:  # softmax([0, x]) is [1 - sigmoid(x), sigmoid(x)]
                    logits = self._torch.nn.functional.pad(logits, (1, 0))
                scores[rows] = logits.softmax(-1).numpy()
        return scores

    def hash_weights(self) -> str:
        """Returns a digest of the model's parameters."""
        parameters = self._model.named_parameters()
        return compute_fingerprint("", {key: value.detach().numpy() for key, value in parameters})

    def _choose_batch_size(self, descending_lengths: np.ndarray) -> int:
        if not self._can_batch:
            return 1
        max_length = int(descending_lengths[0])
        batch_size = max(1, _TOKENS_PER_PASS // max(max_length, 1))
        if self._can_pad:
            return batch_size
        return min(batch_size, int(np.sum(descending_lengths == max_length)))


def load_huggingface_victim(name: str) -> FunctionVictim:
    """Returns the model `name` as a victim whose vocabulary is its tokenizer's whole words.

    Args:
      name: a model on the Hugging Face Hub, or a directory written by `save_pretrained`.

    Raises:
      InputError: the model cannot be loaded, or does not assign one class to each text.
    """
    return FunctionVictim(Oracle(HuggingFaceClassifier(name), f"hf:{name}"), load_whole_words(name))


def load_whole_words(name: str) -> Vocabulary:
    """Returns the lower-case words that are one token each, at a text's start and after a space.

    Tokenizers number their entries roughly by frequency, and that order is kept, except that stop
    words and words of one or two letters come last.
    """
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    tokenizer = _load_tokenizer(name)
    decoded = tokenizer.batch_decode([[token_id] for token_id in _get_ordinary_ids(tokenizer)])
    entries = dict.fromkeys(text.strip() for text in decoded)
    words = [word for word in entries if word.isalpha() and word == word.lower()]
    require(words, f"hf:{name} has no whole words; give `victim_vocabulary=FILE`.")
    pairs = tokenizer([f"{word} {word}" for word in words], add_special_tokens=False)["input_ids"]
    words = [
        word
        for word, ids in zip(words, pairs, strict=True)
        if len(ids) == 2 and tokenizer.unk_token_id not in ids
    ]
    words.sort(key=lambda word: len(word) < 3 or word in ENGLISH_STOP_WORDS)
    return Vocabulary(tuple(words), Tokeniser("word"))


def _require_single_label_head(name: str, config: Pretrained, missing_keys: Sequence[str]) -> None:
    architectures = ", ".join(config.architectures or ())
    require(
        not _OTHER_HEAD.search(architectures),
        f"hf:{name} is a {architectures}, which does not classify whole texts; {_WRAPPER_REMEDY}.",
    )
    if missing_keys:
        _reject_adapter(name)
        raise InputError(
            f"hf:{name} is not a trained text classifier (it lacks {min(missing_keys)}); choose a "
            "model that was fine-tuned for sequence classification."
        )
    require(
        config.problem_type != "regression",
        f"hf:{name} has a regression head, which has no classes; {_WRAPPER_REMEDY}.",
    )
    require(
        config.problem_type != "multi_label_classification" or config.num_labels == 1,
        f"hf:{name} has a multi-label head, so a text has no single class; {_WRAPPER_REMEDY}.",
    )


def _reject_adapter(name: str) -> None:
    require(
        not (Path(name).expanduser() / "adapter_config.json").is_file(),
        f"hf:{name} is a PEFT adapter, such as LoRA, and not a complete model; save the result of "
        "its merge_and_unload() and its tokenizer with save_pretrained, and give that directory.",
    )


def _get_max_length(model: Pretrained, tokenizer: Pretrained) -> int:
    """Returns the number of tokens to which a text is truncated."""
    limits = [tokenizer.model_max_length]
    position_count = getattr(model.config, "max_position_embeddings", None) or 0
    if position_count > 0:  # XLNet has -1, for no limit
        embeddings = getattr(model.base_model, "embeddings", None)
        pad_index = getattr(getattr(embeddings, "position_embeddings", None), "padding_idx", None)
        # RoBERTa and its variants number positions from one past the pad index.
        limits.append(position_count if pad_index is None else position_count - pad_index - 1)
    return min(limits) if min(limits) < _MIN_UNSET_MAX_LENGTH else _DEFAULT_MAX_LENGTH


def _get_ordinary_ids(tokenizer: Pretrained) -> list[int]:
    return sorted(set(tokenizer.get_vocab().values()) - set(tokenizer.all_special_ids))


def _load_tokenizer(name: str) -> Pretrained:
    tokenizer = _load_pretrained("AutoTokenizer", name)
    # Without its files, a tokenizer loads with only special tokens and perhaps a space marker.
    require(
        len(_get_ordinary_ids(tokenizer)) > 1,
        f"hf:{name} has no tokenizer; save the model's tokenizer there with save_pretrained.",
    )
    return tokenizer


def _load_pretrained(class_name: str, name: str, **options: object) -> Pretrained:
    transformers = import_extra("transformers", "hf")
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    import_extra("huggingface_hub", "hf").logging.set_verbosity_error()
    source = str(Path(name).expanduser()) if name.startswith("~") else name
    try:
        return getattr(transformers, class_name).from_pretrained(
            source, trust_remote_code=False, **options
        )
    except Exception as error:  # the Hub, each file format and each architecture define their own
        _reject_adapter(name)
        cause = (str(error).strip().splitlines() or [type(error).__name__])[0][:200].rstrip(".")
        component = "tokenizer" if class_name == "AutoTokenizer" else "model"
        raise InputError(
            f"Cannot load the {component} of hf:{name} ({cause}); give the name of a complete "
            "model (not an adapter) on the Hugging Face Hub, or a directory written by "
            "save_pretrained."
        ) from error
