"""Filling in the templates. Nothing that exists is ever overwritten."""

import os
import re
from pathlib import Path

from bsmscout.errors import InputError
from bsmscout.kit.from_card import manifest_words
from bsmscout.registry import Registry

TEMPLATES = Path(__file__).with_name("templates")
LONGEST_NAME = 64


def _filled(template: Path, words: dict[str, str]) -> str:
    return re.sub(r"@(\w+)@", lambda match: words[match[1]], template.read_text(encoding="utf-8"))


def _write(files: dict[Path, str]) -> None:
    for path in files:
        if os.path.lexists(path):
            raise InputError(f"{path} exists already. Choose another name")
    try:
        for path, text in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from error


def new_manifest(file: Path, card: Path | None = None) -> list[Path]:
    """Write a scan and its function side by side, or a scan of SPheno that starts from `card`. Returns the files."""
    if file.suffix not in ("", ".toml") or file.name in ("", ".."):
        raise InputError(f"a manifest's name ends in .toml, as in scan.toml. Found '{file}'")
    if card:
        text = _filled(TEMPLATES / "manifest/card.toml.in", manifest_words(card, file))
        _write({file.with_suffix(".toml"): text})
        return [file.with_suffix(".toml")]
    # The suffix keeps the function's file from hiding a module, as random.py would.
    manifest, module = file.with_suffix(".toml"), re.sub(r"\W", "_", file.stem, flags=re.ASCII) + "_model"
    files = {manifest: "scan.toml.in", file.with_name(f"{module}.py"): "model.py.in"}
    _write({path: _filled(TEMPLATES / "manifest" / name, {"MODULE": module}) for path, name in files.items()})
    return list(files)


def new_plugin(folder: Path) -> str:
    """Write a package into a new folder. Returns the name of its calculator, which also prefixes its manifests."""
    name = re.sub("^bsmscout[-_]", "", folder.name.lower())
    if len(name) > LONGEST_NAME or not re.fullmatch(r"[a-z0-9]+([-_][a-z0-9]+)*", name):
        rule = f"up to {LONGEST_NAME} letters and digits, with single - or _ between them"
        raise InputError(f"'{folder.name}' cannot name a package. Use {rule}, as in my-model")
    registry, module = Registry(), "bsmscout_" + name.replace("-", "_")
    if name in (*registry.names("calculator"), *registry.names("manifest")) or module == "bsmscout_plugins":
        raise InputError(f"an installed package already uses the name '{name}'. Choose another")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Choose another name")
    root, words = TEMPLATES / "plugin", {"NAME": name, "MODULE": module}
    places = {
        each: str(each.relative_to(root).with_suffix("")).replace("MODULE", module) for each in root.rglob("*.in")
    }
    _write({folder / place: _filled(template, words) for template, place in places.items()})
    return name
