"""Simulations whose truth is known. To add some, add a module with a dictionary `SCENARIOS`."""

import importlib
import pkgutil

from scenarios.kinds import Coverage, Rates


def all_scenarios() -> dict[str, Coverage | Rates]:
    found = {}
    for module in pkgutil.iter_modules(__path__, f"{__name__}."):
        found |= getattr(importlib.import_module(module.name), "SCENARIOS", {})
    return found
