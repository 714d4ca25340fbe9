"""Find the texts that an encoder cuts short, without loading the encoder."""

import json
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

# Where a limit is stated. The first one overrides the others.
_LIMITS = {
    "sentence_bert_config.json": "max_seq_length",
    "tokenizer_config.json": "model_max_length",
    "config.json": "max_position_embeddings",
}
# So many characters for each token allowed are enough to tell a long text.
_LONGEST_TOKEN = 20
_BATCH = 256


def _token_limit(folder: Path) -> int | None:
    """Return how many tokens of a text the encoder in `folder` reads, if it says."""
    stated: list[int | None] = []
    for name, setting in _LIMITS.items():
        stated.append(None)
        with suppress(OSError, ValueError, KeyError, TypeError):
            stated[-1] = int(json.loads((folder / name).read_bytes())[setting])
    return stated[0] or min(filter(None, stated), default=None)


def cut_short(texts: Sequence[str], folder: Path) -> tuple[list[int], int]:
    """Return the positions of the texts that are too long, and the limit in tokens."""
    limit, path = _token_limit(folder), folder / "tokenizer.json"
    if limit is None or not path.is_file():
        return [], 0
    # A token has a byte or more, apart from a few that mark the start and the end.
    doubtful = [i for i, text in enumerate(texts) if len(text.encode()) > limit - 4]
    if not doubtful:
        return [], limit
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    found = []
    for start in range(0, len(doubtful), _BATCH):
        batch = doubtful[start : start + _BATCH]
        beginnings = [texts[i][: _LONGEST_TOKEN * limit] for i in batch]
        encoded = zip(batch, tokenizer.encode_batch_fast(beginnings), strict=True)
        found += [i for i, tokens in encoded if len(tokens) > limit]
    return found, limit
