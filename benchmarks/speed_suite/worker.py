"""Run one Python job for processes.python."""

import json
import sys
from dataclasses import asdict, is_dataclass
from importlib import import_module
from pathlib import Path

if __name__ == "__main__":
    module, _, function = sys.argv[1].partition(".")
    message = Path(sys.argv[2])
    job = getattr(import_module(f"speed_suite.{module}"), function)
    outcome = job(**json.loads(message.read_text()))
    reply = asdict(outcome) if is_dataclass(outcome) else {"answer": outcome or {}}
    message.write_text(json.dumps(reply, default=float))
