"""From a catalogue name, a Hub id or NAME:CHECKPOINT to the authors' file, and to a model."""

import hashlib
from collections.abc import Mapping
from contextlib import suppress
from os.path import expanduser
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open

from foice_dataset.support.files import cache_dir
from foice_dataset.support.progress import note
from foice_eer_metric import InputError

from .entries import CATALOGUE, Entry

FAMILIES = tuple(dict.fromkeys(entry.family for entry in CATALOGUE.values() if entry.network))

# The config.json of these repositories describes another network or none, so a copy is known by a tensor.
_TELLTALES = {"m_ssl.model.mask_emb": "antideepfake", "aasist.out_layer.spline_weight": "spectra-aasist3"}
_HUB_OPTIONS = ("token", "subfolder", "cache_dir", "force_download", "local_files_only")


def find(source: str) -> Entry | None:
    """The entry with this name or Hub id, in any letter case."""
    wanted = source.lower()
    return next((e for e in CATALOGUE.values() if wanted in (e.name, (e.repository or e.name).lower())), None)


def matches(source: str) -> bool:
    """Whether `load` opens this source."""
    return _parse(source) is not None


def short_name(source: str) -> str:
    """An entry's name for its Hub id, and any other source as it is."""
    entry = find(source)
    return entry.name if entry and not Path(source).exists() else source


def config_class(source: str) -> Any:
    return _network(_require(source)[0]).config_class


def load(source: str, overrides: Mapping[str, Any], **hub: Any) -> tuple[Any, str | None]:
    """The `transformers` model, and the commit of the Hub repository that it came from."""
    entry, checkpoint = _require(source)
    path, revision = (_local_file(entry, checkpoint), None) if checkpoint else _fetch(source, entry, hub)
    is_known = entry.training_data_known
    if is_known and checkpoint and entry.sha256 and path.is_file():
        is_known = _sha256(path) == entry.sha256  # any other file may have been trained on anything
    seen = {"generators_seen": entry.generators_seen, "training_data_known": is_known}
    return _network(entry).from_authors(path, entry.family, {**entry.settings, **seen, **overrides}), revision


def _parse(source: str) -> tuple[Entry, str] | None:
    """The entry, and the user's own checkpoint if there is one. A family stands for its first size."""
    folder = Path(expanduser(source))  # noqa: PTH111 (`Path` raises for an unknown user)
    if family := _family_in(folder):
        name, checkpoint = family, source
    elif (folder / "config.json").is_file():
        return None
    else:
        name, _, checkpoint = source.partition(":")
    entry = find(name) or next((each for each in CATALOGUE.values() if each.family == name.lower()), None)
    return (entry, checkpoint) if entry and entry.network else None


def _require(source: str) -> tuple[Entry, str]:
    if (parsed := _parse(source)) is None:
        raise InputError(f"{source} is not in the catalogue; `foice detectors` lists it.", "unknown_detector")
    return parsed


def _family_in(folder: Path) -> str | None:
    with suppress(OSError, SafetensorError), safe_open(folder / "model.safetensors", "numpy") as file:
        return next((_TELLTALES[key] for key in _TELLTALES.keys() & file.keys()), None)
    return None


def _network(entry: Entry) -> Any:
    from ... import models

    return getattr(models, f"{entry.network}ForAudioClassification")


def _local_file(entry: Entry, checkpoint: str) -> Path:
    """The checkpoint may be a downloaded copy of the whole repository."""
    path = Path(expanduser(checkpoint))  # noqa: PTH111
    return next((path / name for name in entry.files if (path / name).is_file()), path)


def _fetch(source: str, entry: Entry, hub: Mapping[str, Any]) -> tuple[Path, str | None]:
    if not find(source.rstrip(":")):
        sizes = [each.name for each in CATALOGUE.values() if each.family == entry.family]
        message = f"{entry.family} has several sizes. Name one of {', '.join(sizes)}, or {entry.family}:PATH."
        raise InputError(message, "needs_size", sizes=sizes)
    origin = entry.url or f"https://huggingface.co/{entry.repository}"
    advice = f"Get the authors' file from {origin} and pass it as {entry.family}:PATH."
    if entry.needs_checkpoint:
        raise InputError(f"{entry.name} needs a checkpoint. {advice}", "needs_checkpoint")
    revision = hub.get("revision") or entry.revision
    try:
        path = _from_url(entry) if entry.url else _from_hub(entry, revision, hub)
    except Exception as error:  # each HTTP library has types of its own
        reason = str(error.__cause__ or error).strip().partition("\n")[0][:150].rstrip(".")
        raise InputError(f"Cannot download {entry.name} ({reason}). {advice}", "download_failed") from None
    is_pinned_file = entry.url or (revision == entry.revision and not hub.get("subfolder"))
    if entry.sha256 and is_pinned_file and _sha256(path) != entry.sha256:
        path.resolve().unlink()  # the Hub's cache holds a link to the file
        path.unlink(missing_ok=True)
        message = f"The download of {entry.name} has the wrong SHA-256 and was discarded. {advice}"
        raise InputError(message, "wrong_hash")
    return path, None if entry.url else path.parts[-path.parts[::-1].index("snapshots")]


def _from_url(entry: Entry) -> Path:
    import pooch

    path = cache_dir("weights") / f"{entry.name}.pth"
    if not path.is_file():
        _announce(entry)
        pooch.get_logger().setLevel("WARNING")
        pooch.retrieve(entry.url, None, path.name, path.parent)
    return path


def _from_hub(entry: Entry, revision: str | None, hub: Mapping[str, Any]) -> Path:
    """A file that was fetched before is kept, so that an unpinned entry does not change between runs."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import LocalEntryNotFoundError, RemoteEntryNotFoundError

    def first_file(missing: type[Exception], **settings: Any) -> Path:
        *others, last = entry.files
        for name in others:
            with suppress(missing):
                return Path(hf_hub_download(str(entry.repository), name, revision=revision, **settings))
        return Path(hf_hub_download(str(entry.repository), last, revision=revision, **settings))

    options = {name: hub[name] for name in _HUB_OPTIONS if name in hub}
    if options.get("local_files_only"):
        return first_file(LocalEntryNotFoundError, **options)
    if not options.get("force_download"):
        with suppress(LocalEntryNotFoundError):
            return first_file(LocalEntryNotFoundError, **options | {"local_files_only": True})
    _announce(entry)
    return first_file(RemoteEntryNotFoundError, **options)


def _announce(entry: Entry) -> None:
    note(f"Downloading {entry.name}: {entry.size}. Licence: {entry.license}.")


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
