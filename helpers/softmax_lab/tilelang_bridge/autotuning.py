"""One configuration of an @autotune kernel, chosen without timing any."""

import inspect
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from .arguments import ArgumentError
from .kinds import plain_function


@dataclass(frozen=True)
class Configuration:
    kernel: Any  # the one under @tilelang.jit
    keywords: dict[str, Any]  # the caller's, and the configuration's
    note: str  # says which it is


def configuration(tuner: Any, args: tuple[Any, ...], keywords: dict[str, Any]) -> Configuration:
    """The first, unless the caller gives a tuned parameter.

    The others then keep their defaults, as in TileLang. Those that have none come from the first that agrees.
    """
    from tilelang.autotuner.tuner import _normalize_value

    kernel, configs = tuner.jit_impl, tuner.configs
    name, parameters = plain_function(kernel).__name__, kernel.signature.parameters
    if callable(configs):
        configs = configs(*_normalize_value(args), **_normalize_value(keywords))
    if not (configs := list(configs)) or not isinstance(configs[0], Mapping):
        raise ArgumentError(
            f"{name} has no configuration in its `@autotune`, which takes a list of dictionaries."
        )
    arguments = dict(zip(parameters, args, strict=False)) | keywords
    given = {key: arguments[key] for key in configs[0] if key in arguments}
    agreeing = (each for each in configs if all(each.get(key) == value for key, value in given.items()))
    chosen = dict(next(agreeing, configs[0]))
    pass_configs = chosen.pop("pass_configs", None)
    if given:
        defaults = {key: parameters[key].default for key in chosen if key in parameters}
        chosen |= {key: each for key, each in defaults.items() if each not in (None, inspect.Parameter.empty)}
    elif pass_configs:
        kernel = replace(kernel, pass_configs={**(kernel.pass_configs or {}), **pass_configs})
    values = ", ".join(f"{key}={value}" for key, value in (chosen | given).items())
    first = f"the first of its {len(configs)} configurations" if configs[1:] else "its only configuration"
    which = "the configuration that you gave" if given else first
    added = {key: value for key, value in chosen.items() if key not in given}
    return Configuration(kernel, keywords | added, f"{name} is not tuned here. It uses {which}: {values}.")
