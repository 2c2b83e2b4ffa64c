"""From `name=value` arguments to `Settings`. Hydra goes no further than this module."""

from collections.abc import Iterator, Sequence
from importlib.resources import files
from pathlib import Path
from types import NoneType
from typing import Any

import hydra
import yaml
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from dmsm.errors import DmsmError, suggest
from dmsm.train.settings import Schedule, Settings

GROUPS = ("model", "text", "image", "recipe", "data")
OPTIONAL = {"train.negatives": int, "train.clip": float, "text.width": int, "text.dim": int}
PATHS = ("data.path", "output", "image.weights", "text.weights")


def choices(group: str) -> list[str]:
    return sorted(f.name.removesuffix(".yaml") for f in (files("dmsm.conf") / group).iterdir())


def _leaves(tree: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _plain(config: DictConfig) -> Any:
    return OmegaConf.to_container(config, resolve=True)


def _value(key: str, text: str, default: Any) -> Any:
    if key in PATHS:  # taken as typed: Hydra's grammar would refuse commas, brackets and Chinese
        quoted = len(text) > 1 and text[0] == text[-1] and text[0] in "'\""
        return (text[1:-1] if quoted else text).replace("${", "\\${") or None
    try:
        value = OmegaConf.from_dotlist([f"value={text}"])["value"]
    except (OmegaConfBaseException, yaml.YAMLError):
        raise DmsmError(f"Cannot read {key}={text}. Check its brackets and quotes.") from None
    value = list(value) if OmegaConf.is_list(value) else value
    kind = OPTIONAL.get(key, type(default))
    if type(value) not in (
        kind,
        int if kind is float else kind,
        NoneType if key in OPTIONAL else kind,
    ):
        raise DmsmError(f"{key}={text} is the wrong kind of value; the default is {default}.")
    return value


def compose(arguments: Sequence[str] = ()) -> Settings:
    """The settings that `python -m dmsm.train` would use for these arguments."""
    typed = {}
    for argument in arguments:
        key, equals, text = argument.partition("=")
        if not equals:
            raise DmsmError(
                f"{argument!r} is not name=value. Put quotes around a path with spaces."
            )
        typed[key.lstrip("+")] = text
    groups = {group: typed.pop(group) for group in GROUPS if group in typed}
    for group, name in groups.items():
        if name not in choices(group):
            mend = (
                "Name your data with data.path=."
                if group == "data"
                else suggest(name, choices(group))
            )
            raise DmsmError(f"There is no {group}={name}. {mend}")
    model = groups.get("model", "dmsm")
    with hydra.initialize_config_module("dmsm.conf", version_base="1.3"):
        try:
            config = hydra.compose("config", [f"{group}={name}" for group, name in groups.items()])
        except hydra.errors.ConfigCompositionException:
            raise DmsmError(f"model={model} has no such tower to choose; use model=dmsm.") from None
    if config.kind != "photos" and "weights" in config.text:
        raise DmsmError(f"text={groups['text']} reads captions; use it with model=dmsm.")
    OmegaConf.set_struct(config, False)
    config.merge_with(config.pop("recipes").get(config.recipe, {}))
    defaults = dict(_leaves(_plain(config)))
    for key, text in typed.items():
        if key not in defaults:
            raise DmsmError(f"There is no setting {key!r}. {suggest(key, [*GROUPS, *defaults])}")
        OmegaConf.update(config, key, _value(key, text, defaults[key]), merge=False)
    values = _plain(config)
    data, output = (
        Path(p).expanduser() if p else None for p in (values["data"]["path"], values["output"])
    )
    return Settings(
        **values | {"data": data, "output": output, "train": Schedule(**values["train"])}
    )
