"""Word an error's ways out as a study file takes them."""

import json
import re
import shlex


def as_keys(message: str) -> str:
    """Turn each `--unit t=days` that ends a line into `unit = "t=days"`."""

    def key(option: re.Match[str]) -> str:
        value = " ".join(shlex.split(option[2]))
        return f": {option[1].replace('-', '_')} = {json.dumps(value, ensure_ascii=False)}"

    return re.sub(r"(?m): --([a-z-]+) ('.*'|[^\s']+)$", key, message)
