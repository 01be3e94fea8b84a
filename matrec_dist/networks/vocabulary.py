"""A tokenizer for a few texts only.

SigLIP 2's whole tokenizer takes a second and 300 MB to load. Byte-pair encoding can only ever form tokens that are
substrings of the text, so those tokens and their merges give the same result. They are looked up in a cached table.
"""

import json
import sqlite3
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from tokenizers import Tokenizer

from matrec_dist.errors import MatrecError
from matrec_dist.networks import cache
from matrec_dist.networks.weights import file_checksum

DATABASE = "tokenizer.sqlite"
BYTE_TOKENS = [f"<0x{byte:02X}>" for byte in range(256)]  # which spell a character that has no token
#: The tokenizer's JSON is parsed by SQLite, in a fraction of the memory that Python's objects would take.
TABLES = (
    "CREATE TABLE settings AS SELECT"
    " json_set(:json, '$.model.vocab', json('{}'), '$.model.merges', json('[]')) AS json",
    "CREATE TABLE tokens AS SELECT key AS token, value AS id FROM json_each(:json, '$.model.vocab')",
    "CREATE TABLE merges AS SELECT key AS rank, value AS pair,"
    " json_extract(value, '$[0]') || json_extract(value, '$[1]') AS token"
    " FROM json_each(:json, '$.model.merges') WHERE type = 'array'",
    "CREATE TABLE sizes AS SELECT max(length(token)) AS longest FROM tokens",
    "CREATE INDEX by_token ON tokens (token)",
    "CREATE INDEX by_result ON merges (token)",
)
WANTED = "token IN (SELECT value FROM json_each(?))"


def tokenizer_for(texts: Sequence[str], file: Path) -> Tokenizer:
    """A tokenizer that encodes ``texts`` exactly as the one in ``file``, a ``tokenizer.json``, does."""
    folder = cache.entry("tokenizers", file_checksum(file), partial(_write_tables, file))
    with closing(sqlite3.connect(f"{(folder / DATABASE).absolute().as_uri()}?immutable=1", uri=True)) as database:
        settings = json.loads(database.execute("SELECT json FROM settings").fetchone()[0])
        model = settings["model"]
        affixed = model.get("continuing_subword_prefix") or model.get("end_of_word_suffix")
        if affixed or not database.execute("SELECT 1 FROM merges").fetchone():  # not plain byte-pair encoding
            return Tokenizer.from_file(str(file))

        [longest] = database.execute("SELECT longest FROM sizes").fetchone()
        special = [model["unk_token"], *BYTE_TOKENS, *(token["content"] for token in settings["added_tokens"])]
        substrings = _substrings(texts, Tokenizer.from_str(json.dumps(settings)), longest)
        model["vocab"] = dict(
            database.execute(f"SELECT token, id FROM tokens WHERE {WANTED}", [json.dumps([*special, *substrings])])
        )
        pairs = database.execute(f"SELECT pair FROM merges WHERE {WANTED} ORDER BY rank", [json.dumps(substrings)])
        model["merges"] = [json.loads(pair) for [pair] in pairs]
    return Tokenizer.from_str(json.dumps(settings))


def _substrings(texts: Sequence[str], tokenizer: Tokenizer, longest: int) -> list[str]:
    """Of the words that the tokenizer's model is given."""
    words = [tokenizer.normalizer.normalize_str(text) if tokenizer.normalizer else text for text in texts]
    if tokenizer.pre_tokenizer:
        words = [word for text in words for word, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)]
    found: set[str] = set()
    for word in words:
        for start in range(len(word)):
            found.update(word[start : start + length] for length in range(1, longest + 1))
    return list(found)


def _write_tables(file: Path, folder: Path) -> None:
    content = {"json": file.read_bytes()}
    # A cached statement would keep its copy of the file.
    with closing(sqlite3.connect(folder / DATABASE, cached_statements=0)) as database:
        try:
            for statement in TABLES:
                database.execute(statement.replace(":json", "CAST(:json AS TEXT)"), content)
        except sqlite3.OperationalError as error:
            raise MatrecError(f"{file} cannot be prepared in {folder.parent}: {error}") from None
