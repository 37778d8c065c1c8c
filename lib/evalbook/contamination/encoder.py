"""A sentence encoder from the Hugging Face Hub or a folder. torch is imported only when one is loaded."""

import functools
import importlib.util
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evalbook.errors import InputError

BATCH = {"cpu": 1024, "mps": 8192, "cuda": 32768}  # tokens at a time


@dataclass(frozen=True)
class Source:
    """Exactly which encoder: a folder and the state of its files, or a name on the Hub and its commit."""

    name: str
    version: str


def locate(name: str, folder: Path) -> Source:
    """The folder of that name under `folder`, else the model on the Hub."""
    if absent := [each for each in ("torch", "transformers") if importlib.util.find_spec(each) is None]:
        raise InputError(
            f"the search by meaning needs {absent[0]}: install evalbook with the extra 'semantic'."
        )
    if (path := folder / Path(name).expanduser()).is_dir() or name.startswith((".", "~", "/")):
        if not (path / "config.json").is_file():
            raise InputError(f"the encoder {name} is not a folder with a model's config.json.")
        files = sorted(each for each in path.rglob("*") if each.is_file())
        return Source(
            str(path.resolve()), str([(f.name, f.stat().st_size, f.stat().st_mtime_ns) for f in files])
        )
    from huggingface_hub import hf_hub_download

    try:
        return Source(name, Path(hf_hub_download(name, "config.json")).parent.name)
    except Exception as error:  # the Hub's errors share no base class
        raise InputError(
            f"the encoder {name} is no folder, and the Hub did not give it ({type(error).__name__}). "
            "Check the name and the network."
        ) from error


class Encoder:
    """Texts to tokens, and tokens to vectors of length one."""

    def __init__(self, source: Source) -> None:
        import torch
        import transformers

        where: dict[str, Any] = {} if Path(source.name).is_absolute() else {"revision": source.version}
        bars = transformers.utils.logging.is_progress_bar_enabled()
        transformers.utils.logging.disable_progress_bar()
        try:
            tokenizer = transformers.AutoTokenizer.from_pretrained(
                source.name, trust_remote_code=False, **where
            )
            model = transformers.AutoModel.from_pretrained(
                source.name, dtype=torch.float32, trust_remote_code=False, **where
            )
            pooling = transformers.utils.cached_file(
                source.name, "1_Pooling/config.json", _raise_exceptions_for_missing_entries=False, **where
            )
        except (OSError, ValueError) as error:
            raise InputError(f"the encoder {source.name} could not be loaded: {error}") from error
        finally:
            if bars:
                transformers.utils.logging.enable_progress_bar()
        self.by_first = bool(pooling and json.loads(Path(pooling).read_bytes()).get("pooling_mode_cls_token"))
        self._embeddings = model.get_input_embeddings().weight.detach().numpy()
        self.device = (
            "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
        )
        self.model, self.tokenizer = model.eval().to(self.device), tokenizer.backend_tokenizer
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        marked = self.tokenizer.encode("a")
        first, after = marked.special_tokens_mask.index(0), marked.special_tokens_mask[::-1].index(0)
        self.opening, self.closing = marked.ids[:first], marked.ids[len(marked.ids) - after :]
        self.window = getattr(model.config, "max_position_embeddings", 512) - 4

    @functools.cached_property
    def table(self) -> np.ndarray:
        """Each token's vector before any context: whitened, and longer for a word than for a sign, and for a rare one
        than for a common one. Vocabularies list their common tokens first."""
        sample = self._embeddings[::5]
        variances, directions = np.linalg.eigh(np.cov(sample.T, dtype="f"))
        whitening = directions / np.sqrt(variances + variances.mean() / 1000)
        table = self._embeddings @ whitening
        table -= sample.mean(axis=0) @ whitening
        weights = np.log(np.arange(len(table), dtype="f") + 2)
        signs = [k for name, k in self.tokenizer.get_vocab().items() if not any(map(str.isalnum, name))]
        weights[signs] *= 0.3
        table *= (weights / np.sqrt(np.einsum("ij,ij->i", table, table) + 1e-9))[:, None]
        return np.asarray(table)

    def tokens(self, texts: Sequence[str]) -> list[list[int]]:
        return [each.ids for each in self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)]

    def vectors(self, texts: Sequence[Sequence[int]]) -> np.ndarray:
        """A row for each run of tokens. Runs of like length go together, so that little is padding."""
        import torch

        places: dict[tuple[int, ...], int] = {}
        rows = [places.setdefault(tuple(each[: self.window]), len(places)) for each in texts]
        waiting, vectors = sorted(places, key=len), np.zeros((len(places), self.model.config.hidden_size), "f")
        while waiting:
            count = max(1, BATCH[self.device] // (len(waiting[-1]) + 2))
            waiting, batch = waiting[:-count], waiting[-count:]
            runs = [torch.tensor([*self.opening, *each, *self.closing]) for each in batch]
            ids = torch.nn.utils.rnn.pad_sequence(runs, batch_first=True, padding_value=-1).to(self.device)
            with torch.inference_mode():
                states = self.model(input_ids=ids.clamp(min=0), attention_mask=(ids >= 0).long())[0]
                pooled = states[:, 0] if self.by_first else (states * (ids >= 0)[..., None]).sum(1)
                vectors[[places[each] for each in batch]] = torch.nn.functional.normalize(pooled).cpu().numpy()
        return vectors[rows]


@functools.lru_cache(maxsize=1)
def load(source: Source) -> Encoder:
    """A process keeps its latest encoder."""
    return Encoder(source)
