"""Files that are never sent to a model, whoever asks."""

import re
from pathlib import PurePath

_FOLDERS = {".git", ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker"}
_NAME = re.compile(
    r"""\.env([._-].*|rc)? | .*\.env
    | .*\.(pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfvars)
    | id_(rsa|dsa|ecdsa|ed25519)[^.]*
    | [._]netrc | \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|dev\.vars)
    | \.?(credentials|secrets?)\.(json|ya?ml|toml) | \.?credentials
    | \.?mcp\.json | \.claude\.json | claude_desktop_config\.json""",
    re.VERBOSE,
)
_TEMPLATE = re.compile(r"\.env[._-](example|sample|template|dist)")
_BACKUP = re.compile(r"(~|\.(bak|backup|old|orig|save|swp|txt)|[. ])+$")
# Part of the key must follow, so that code which only mentions the header can be read.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY( BLOCK)?-----.{0,300}?[A-Za-z0-9+/]{40}"
    r"|PuTTY-User-Key-File-\d: ssh-|AGE-SECRET-KEY-1[A-Z0-9]{50}",
    re.DOTALL,
)


def is_secret(path: PurePath) -> bool:
    name = _BACKUP.sub("", path.name.lower())
    if _FOLDERS.intersection(part.lower() for part in path.parts):
        return True
    return bool(_NAME.fullmatch(name) and not _TEMPLATE.fullmatch(name))


def holds_private_key(text: str) -> bool:
    return bool(_PRIVATE_KEY.search(text))
