"""Hugging Face classifiers and causal language models, run here."""

import contextlib
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
import transformers

from evalbook import text
from evalbook.errors import InputError
from evalbook.models import likelihood
from evalbook.models.dataset import Dataset, Inputs
from evalbook.models.hub import TRUST
from evalbook.models.interface import Predictor
from evalbook.models.language import LanguageModel, words_for
from evalbook.models.likelihood import Request
from evalbook.prompts import CUT_OFF, Prompt


@dataclass(frozen=True, eq=False)
class Loaded:
    """A model's weights and tokenizer."""

    name: str
    model: Any
    tokenizer: Any
    classifies: bool

    @functools.cached_property
    def window(self) -> int:
        """The most tokens that it reads at once."""
        trained = getattr(self.model.config.get_text_config(), "max_position_embeddings", None)
        stated = self.tokenizer.model_max_length
        limit = min(trained or stated, stated) if self.classifies else trained or stated
        return int(limit) if limit < 10**9 else 2048

    @functools.cached_property
    def branches_up_to(self) -> int:
        """The longest sequence that may be packed in a tree, whose mask would override a sliding window."""
        config = self.model.config.get_text_config()
        spans = [getattr(config, name, None) for name in ("sliding_window", "attention_chunk_size")]
        if hasattr(config, "window_size") or not likelihood.can_branch(self.model):
            return 0
        # Older models keep a mask as wide as their window, and a tree is up to four times its longest sequence.
        return min([(self.window - likelihood.TREE_TOKENS) // 4, *filter(None, spans)])


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    logging = transformers.utils.logging
    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def best_device() -> str:
    return "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"


@functools.lru_cache(maxsize=1)
def load(name: str, source: str, revision: str, device: str, dtype: str | None, trust: bool) -> Loaded:
    """The model, which is kept until another is loaded."""
    where: dict[str, Any] = {"revision": revision, "trust_remote_code": trust}
    with _quiet():
        try:
            config = transformers.AutoConfig.from_pretrained(source, **where)
            kinds = config.architectures or ["unknown"]
            classifies = kinds[0].endswith("ForSequenceClassification")
            if not classifies and (
                config.is_encoder_decoder or not re.search("CausalLM|LMHead|Generation", kinds[0])
            ):
                raise InputError(
                    f"{name} is a {kinds[0]}: neither a text classifier nor a causal language model."
                )
            auto: Any = (
                transformers.AutoModelForSequenceClassification
                if classifies
                else transformers.AutoModelForCausalLM
            )
            # On a processor, half precision is slower and moves the logits.
            precision = dtype or ("float32" if device == "cpu" else "auto")
            model, report = auto.from_pretrained(source, dtype=precision, output_loading_info=True, **where)
            tokenizer = transformers.AutoTokenizer.from_pretrained(source, **where)
        except ValueError as error:
            if "trust_remote_code" not in str(error):
                raise
            raise InputError(
                f"{name} needs its own code to run. If you trust it, set {TRUST}={name}."
            ) from None
    if lacking := sorted(report["missing_keys"]):
        raise InputError(f"{name} lacks weights, which would be filled at random: {text.listing(lacking)}.")
    return Loaded(name, model.to(device).eval(), tokenizer, classifies)


class Classifier(Predictor):
    """A model with a classification head. Its labels are matched to the task's by name."""

    def __init__(self, loaded: Loaded, dataset: Dataset, labels: Mapping[str, str], budget: int) -> None:
        self.loaded, self.budget = loaded, budget
        if dataset.kind != "text":
            raise InputError(f"{loaded.name} is a classifier, and task '{dataset.name}' asks questions.")
        known = {word.casefold(): label for word, label in words_for(dataset, labels).items()}
        theirs = [str(name) for _, name in sorted(loaded.model.config.id2label.items())]
        matched = [known.get(name.casefold(), known.get(name.removeprefix("LABEL_"))) for name in theirs]
        if lacking := [label for label in dataset.labels if label not in matched]:
            raise InputError(
                f"{loaded.name} answers {text.listing(theirs, 8)}, and task '{dataset.name}' has the labels "
                f"{text.listing(dataset.labels, 8)}. Match them in the model's entry, in the form "
                f"`labels: {{{theirs[0]}: {lacking[0]}}}`."
            )
        self.labels = [label or name for label, name in zip(matched, theirs, strict=True)]

    @torch.inference_mode()
    def probabilities(self, inputs: Inputs) -> pd.DataFrame:
        model, tokenizer = self.loaded.model, self.loaded.tokenizer
        found = np.zeros((len(inputs), len(self.labels)))
        if len(inputs):
            tokens = tokenizer([str(each) for each in inputs], truncation=True, max_length=self.loaded.window)
            pads = tokenizer.pad_token_id is not None and model.config.pad_token_id is not None
            for rows in likelihood.batches(
                [len(each) for each in tokens.input_ids], self.budget if pads else 1
            ):
                batch = {name: [values[i] for i in rows] for name, values in tokens.items()}
                padded = tokenizer.pad(batch, padding=pads, return_tensors="pt").to(model.device)
                found[rows] = model(**padded).logits.float().softmax(-1).cpu().numpy()
        return pd.DataFrame(found.T, index=self.labels).groupby(level=0, sort=False).sum().T

    def predict(self, inputs: Inputs) -> np.ndarray:
        return np.asarray(self.probabilities(inputs).idxmax(axis=1), object)

    def size(self) -> int:
        return int(self.loaded.model.num_parameters())


class Causal(LanguageModel):
    """Picks the likeliest option, and writes short answers greedily."""

    def __init__(
        self,
        loaded: Loaded,
        dataset: Dataset,
        labels: Mapping[str, str],
        budget: int,
        chat: bool,
        max_tokens: int,
    ) -> None:
        super().__init__(dataset, labels)
        self.loaded, self.budget, self.chat, self.max_tokens = loaded, budget, chat, max_tokens
        if chat and not loaded.tokenizer.chat_template:
            raise InputError(f"{loaded.name} has no chat template: leave out `chat`.")

    def _encode(self, texts: Sequence[str], special: bool = True) -> list[list[int]]:
        if not texts:
            return []
        tokenizer = self.loaded.tokenizer
        found = list(tokenizer(list(texts), add_special_tokens=special, verbose=False).input_ids)
        # A text that is to be continued must not end in the end-of-text token that some tokenizers append.
        appends = special and tokenizer("a").input_ids[-1] == tokenizer.eos_token_id
        return [each[:-1] for each in found] if appends else found

    def _shown(self, prompt: Prompt) -> str:
        if not self.chat:
            return prompt.text
        message = [{"role": "user", "content": prompt.text}]
        return str(
            self.loaded.tokenizer.apply_chat_template(message, tokenize=False, add_generation_prompt=True)
        )

    def _score(self, requests: Sequence[Request], standardised: bool = False) -> list[np.ndarray]:
        found: dict[Request, np.ndarray] = {}
        for branch in (True, False):
            some = [each for each in requests if (len(each.tokens) <= self.loaded.branches_up_to) == branch]
            found |= zip(
                some, likelihood.score(self.loaded.model, some, self.budget, branch, standardised), strict=True
            )
        if any(np.isnan(values).any() for values in found.values()):
            raise InputError(f"{self.loaded.name} gave NaN for a probability. Try `dtype: float32`.")
        return [found[each] for each in requests]

    def log_likelihoods(self, prompts: Sequence[Prompt]) -> list[np.ndarray]:
        """Of each option of each prompt. Tokens are split, and long prompts cut, as lm-evaluation-harness does."""
        shown = [self._shown(prompt) for prompt in prompts]
        pairs = [
            (i, shown[i] + (each.lstrip() if self.chat or shown[i][-1:].isspace() else each))
            for i, prompt in enumerate(prompts)
            for each in prompt.continuations
        ]
        contexts = self._encode([each.rstrip() for each in shown], not self.chat)
        tokenizer, window, requests = self.loaded.tokenizer, self.loaded.window, []
        for (i, _), whole in zip(
            pairs, self._encode([whole for _, whole in pairs], not self.chat), strict=True
        ):
            rest = whole[len(contexts[i]) :] or whole[-1:]
            tokens = [*(contexts[i] or [tokenizer.eos_token_id]), *rest][-window - 1 :]
            requests.append(Request(tuple(tokens), min(len(rest), window)))
        sums = np.array([values.sum() for values in self._score(requests)])
        return np.split(sums, np.cumsum([len(prompt.options) for prompt in prompts]))[:-1]

    @torch.inference_mode()
    def _write(self, prompts: Sequence[Prompt]) -> list[str]:
        """Replies. Outside a chat a reply ends with its line, since a base model goes on to invent questions."""
        model, tokenizer = self.loaded.model, self.loaded.tokenizer
        room = min(self.max_tokens, self.loaded.window // 2)
        tokens = [
            each[room - self.loaded.window :]
            for each in self._encode([self._shown(p) for p in prompts], not self.chat)
        ]
        ends = {tokenizer.eos_token_id, *np.ravel(model.generation_config.eos_token_id).tolist()} - {None}
        if prompts and not self.chat:
            ends |= _line_ends(tokenizer)
        pad, replies = tokenizer.eos_token_id or 0, [""] * len(prompts)
        for rows in likelihood.batches([len(each) + room // 4 for each in tokens], 4 * self.budget):
            width = len(tokens[rows[0]])
            padded = torch.tensor(
                [[pad] * (width - len(tokens[i])) + tokens[i] for i in rows], device=model.device
            )
            mask = torch.tensor(
                [[0] * (width - len(tokens[i])) + [1] * len(tokens[i]) for i in rows], device=model.device
            )
            with _quiet():
                written = model.generate(
                    input_ids=padded,
                    attention_mask=mask,
                    max_new_tokens=room,
                    do_sample=False,
                    num_beams=1,
                    repetition_penalty=1.0,
                    no_repeat_ngram_size=0,
                    eos_token_id=sorted(ends),
                    pad_token_id=pad,
                )
            for i, new in zip(rows, written[:, width:].tolist(), strict=True):
                end = next((place for place, token in enumerate(new) if token in ends), None)
                reply = (
                    CUT_OFF
                    if end is None
                    else tokenizer.decode(
                        new[: end + 1], skip_special_tokens=True, clean_up_tokenization_spaces=False
                    )
                )
                replies[i] = reply if self.chat else reply.partition("\n")[0]
        return replies

    def answer(self, prompts: Sequence[Prompt]) -> list[str]:
        choosing = [prompt for prompt in prompts if prompt.options]
        writing = list(dict.fromkeys(prompt for prompt in prompts if not prompt.options))
        picks = [
            p.options[int(each.argmax())]
            for p, each in zip(choosing, self.log_likelihoods(choosing), strict=True)
        ]
        found = dict(zip([*choosing, *writing], [*picks, *self._write(writing)], strict=True))
        return [found[prompt] for prompt in prompts]

    def probabilities(self, inputs: Inputs) -> pd.DataFrame | None:
        if not self.words:
            return None
        sums = np.reshape(self.log_likelihoods(self.prompts(inputs)), (len(inputs), len(self.words)))
        shares = pd.DataFrame(torch.from_numpy(sums).softmax(1).numpy().T, index=list(self.words.values()))
        return shares.groupby(level=0, sort=False).sum().T

    def log_probabilities(self, texts: Sequence[str], standardised: bool = False) -> list[np.ndarray]:
        step = min(self.loaded.window, 2048) // 2
        # A long text is read in windows that overlap by half.
        windows = [
            [
                Request(tuple(tokens[max(start - step, 0) : stop]), min(stop, len(tokens)) - start)
                for start, stop in [
                    (1, 2 * step),
                    *((at, at + step) for at in range(2 * step, len(tokens), step)),
                ]
                if start < len(tokens)
            ]
            for tokens in self._encode(texts)
        ]
        scored = iter(self._score([request for each in windows for request in each], standardised))
        return [
            np.concatenate([np.empty((0, 1 + standardised)), *(next(scored) for _ in each)]) for each in windows
        ]

    def size(self) -> int:
        return int(self.loaded.model.num_parameters())


@functools.lru_cache(maxsize=1)
def _line_ends(tokenizer: Any) -> set[int]:
    pieces = tokenizer.batch_decode([[token] for token in range(len(tokenizer))])
    return {token for token, piece in enumerate(pieces) if "\n" in piece}
