"""Telling code that people wrote from other files, by name and by git's attributes."""

import os
import re
from collections.abc import Collection
from pathlib import PurePosixPath

from mcp_swarms.workspace.git.command import Git
from mcp_swarms.workspace.walk import LOCK_FILE, is_lock_file

GENERATED, VENDORED, BINARY = "is generated", "is vendored", "is binary"
_GENERATED = re.compile(
    r"""([.-]min\.(m?js|css) | \.(m?js|css|d\.ts)\.map | _pb2(_grpc)?\.pyi? | \.pb(\.gw)?\.go
    | \.pb\.(cc|h) | _pb\.(js|d\.ts) | \.(g|freezed)\.dart | \.(designer|g)\.cs
    | \.generated\.\w+)$ | (^|/)(__generated__/|zz_generated\.)""",
    re.VERBOSE | re.IGNORECASE,
)
_VENDORED = re.compile(
    r"(^|/)(_?vendor|vendored|third[_-]?party|node_modules|bower_components|site-packages|Pods)/"
)
_BINARY = re.compile(
    r"""\.(png|jpe?g|gif|webp|avif|heic|bmp|ico|icns|tiff?|psd|pdf|(doc|xls|ppt)x?|od[tsp]
    |mp[34]|m4a|mov|avi|mkv|webm|wav|ogg|flac|woff2?|[ot]tf|eot
    |zip|tar|t?gz|bz2|xz|zst|7z|rar|jar|whl|dmg|iso|exe|dll|so|dylib|[oa]|class|pyc|wasm
    |sqlite3?|parquet|np[yz]|pkl|onnx|gguf|safetensors|h5)$""",
    re.VERBOSE | re.IGNORECASE,
)
_CODE = re.compile(
    r"""(\.(pyi?|[cm]?[jt]sx?|vue|svelte|html?|s?css|go|rs|java|kts?|scala|swift|dart|cs|fs|vb
    |[ch](pp|xx)?|cc|mm?|rb|php|p[lm]|lua|r|exs?|erl|hs|clj|zig|sol|sql|(ba|z)?sh|ps1|bat|cmd|tf)
    |(^|/)(Makefile|Dockerfile))$""",
    re.VERBOSE | re.IGNORECASE,
)
_ATTRIBUTES = {"linguist-generated": GENERATED, "linguist-vendored": VENDORED}

#: For a name and a reason, whether an attribute says that the reason holds.
Marks = dict[tuple[str, str], bool]


def marks(git: Git, tree: str, names: Collection[str]) -> Marks:
    """The attributes in `tree`. Give the old one, so that a change cannot hide itself."""
    if not names:
        return {}
    asked = b"".join(os.fsencode(name) + b"\0" for name in names)
    with git.with_spare_index() as spare:  # Git has `check-attr --source` only from 2.40.
        spare("read-tree", "--no-recurse-submodules", "--no-sparse-checkout", tree)
        output = spare("check-attr", "--cached", "-z", "--stdin", *_ATTRIBUTES, stdin=asked)
    fields = os.fsdecode(output).split("\0")
    return {
        (name, _ATTRIBUTES[attribute]): value not in ("unset", "false")
        for name, attribute, value in zip(fields[::3], fields[1::3], fields[2::3], strict=False)
        if value != "unspecified"
    }


def kind_of(name: str, marked: Marks) -> str | None:
    """Why nobody needs to read this file, if that is so."""
    if is_lock_file(PurePosixPath(name)):
        return LOCK_FILE
    for reason, usual in ((GENERATED, _GENERATED), (VENDORED, _VENDORED), (BINARY, _BINARY)):
        if marked.get((name, reason), usual.search(name)):
            return reason
    return None


def is_code(name: str) -> bool:
    return bool(_CODE.search(name))
