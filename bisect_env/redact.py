"""Keeps tokens and credentials out of everything that is stored or shown."""

import re

MASK = "***"
_USERINFO = re.compile(r"(\b[a-z][a-z0-9+.-]{1,15}://)(?!git@)[^\s/\"\\]{1,4096}@", re.IGNORECASE)
_CONDA_TOKEN = re.compile(r"(://[^\s/\"]{1,255}/t/)[\w-]{8,}(?=/)")
_QUERY = re.compile(
    r"([?&][\w-]{0,40}(?:token|key|secret|password|passwd|auth|signature|credential|sig|jwt)[\w-]{0,40}=)[^\s&#\"'\\]+",
    re.IGNORECASE,
)
_SECRET_NAME = re.compile(
    r"TOKEN(?!IZER|S)|SECRET|PASSW|PASSPHRASE|CREDENTIAL|PRIVATE|COOKIE|APIKEY|ACCESSKEY|WEBHOOK"
    r"|(?:^|_)(?:KEY|PASS|PWD|PW|PAT|AUTH|AUTHORIZATION|BEARER|JWT|DSN|SALT|SESSION|LICEN[CS]E|SIGNATURE)S?(?:_|$)",
    re.IGNORECASE,
)


def secret_variable(name: str, value: str) -> bool:
    """Whether an environment variable is named like a secret, and is more than a switch."""
    return bool(_SECRET_NAME.search(name)) and value.lower() not in ("", "0", "1", "true", "false", "on", "off")


def redact(text: str) -> str:
    """`text` with the secrets of every URL in it masked."""
    if "://" not in text:
        return text
    text = _USERINFO.sub(rf"\1{MASK}@", text)
    text = _CONDA_TOKEN.sub(rf"\1{MASK}", text)
    return _QUERY.sub(rf"\1{MASK}", text)
