"""Writing an export's files, and never over someone else's."""

from collections.abc import Mapping
from pathlib import Path

from foice_dataset.support.files import digest, file_digest, read_record, replacing, write_json
from foice_dataset.support.progress import examples
from foice_eer_metric import InputError

WRITTEN = ".foice-export.json"  # the hash of each file that we wrote


def write_files(files: Mapping[str, bytes], folder: Path) -> list[Path]:
    """A file of ours that was edited since counts as someone else's."""
    record = read_record(folder / WRITTEN, 1) if (folder / WRITTEN).exists() else {}
    written, hashes = record.get("files", {}), {name: digest(data) for name, data in files.items()}
    theirs = [name for name in files if not _is_free(folder / name, (written.get(name), hashes[name]))]
    if theirs:
        raise InputError(
            f"{folder} has {examples(theirs)}, which `export` did not write or which changed since. "
            "Nothing was written; move that away, or choose another --out."
        )
    try:
        for name, data in files.items():
            with replacing(folder / name) as scratch:
                scratch.write_bytes(data)
            written[name] = hashes[name]
    finally:
        write_json(folder / WRITTEN, {"format": 1, "files": written})
    return [folder / name for name in files]


def _is_free(path: Path, ours: tuple[str | None, ...]) -> bool:
    if path.is_symlink() or path.is_dir():
        return False
    return not path.exists() or file_digest(path) in ours
