"""Files that are never sent to a model, whoever asks."""

import re
from pathlib import PurePath

_FOLDERS = {".git", ".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker"}
_NAME = re.compile(
    r"""\.env([._-].*|rc)? | .*\.env
    | .*\.(pem|key|p8|p12|pfx|jks|keystore|ppk|kdbx|tfstate|tfvars)
    | id_(rsa|dsa|ecdsa|ed25519)[^.]*
    | [._]netrc | \.(npmrc|pypirc|pgpass|htpasswd|git-credentials|dev\.vars)
    | (.*[._-])?(credentials|secrets)(\..*)?\.(json|ya?ml|toml) | \.?credentials
    | \.?secret(\..*)?\.(json|ya?ml|toml) | client_secret.*\.json
    | \.?mcp\.json | \.claude\.json | claude_desktop_config\.json""",
    re.VERBOSE,
)
_TEMPLATE = re.compile(
    r"\.env[._-](example|sample|template|dist)"
    r"|(?!\.env).*\.(example|sample|template|dist|schema)\.(json|ya?ml|toml)"
)
# A format of data. Source code, as in `api.key.ts`, is not among them.
_FORMAT = re.compile(r"(\.(json[5c]?|ya?ml|toml|hcl|ini|cfg|conf|xml|properties|b64|base64))+$")
_BACKUP = re.compile(r"(~|\.(bak|backup|old|orig|save|swp|txt)|[. ])+$")
# What file managers, browsers, editors and people add to the name of a copy or a variant.
_COPY_MARK = re.compile(
    r"""^copy\ (\(\d+\)\ )?of\ | ^\#|\#$ | ~ | \ ?\([^()]*\) | \ -\ \w+
    | (?<=.)[._ -](copy|copie|copia|kopie|kopia|bak|backup|old|orig|new|save|sw[op]|tmp|v?\d+
        |prod|production|staging|dev|development|local)\d*(?![^\W_])""",
    re.VERBOSE,
)
# Part of the key must follow, so that code which only mentions the header can be read.
_PRIVATE_KEY = re.compile(
    r"-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY( BLOCK)?-----.{0,300}?[A-Za-z0-9+/]{40}"
    r"|PuTTY-User-Key-File-\d: ssh-|AGE-SECRET-KEY-1[A-Z0-9]{50}",
    re.DOTALL,
)


def is_secret(path: PurePath) -> bool:
    if any(_FOLDERS & _spellings(part) for part in path.parts if "." in part):
        return True
    names = _spellings(path.name)
    names |= {plain for name in names for plain in _spellings(_FORMAT.sub("", name))}
    return any(_NAME.fullmatch(name) and not _TEMPLATE.fullmatch(name) for name in names)


def _spellings(name: str) -> set[str]:
    """The name in lower case, and the names of what it may be a copy of."""
    name = name.lower()
    return {_BACKUP.sub("", each) for each in (name, _COPY_MARK.sub("", name))}


def holds_private_key(text: str) -> bool:
    return bool(_PRIVATE_KEY.search(text))
