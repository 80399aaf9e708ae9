"""Adding `fake/<generator>/` to a source folder, one fake for each real clip."""

from collections.abc import Callable
from dataclasses import asdict, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Any, TypeVar

from foice_eer_metric import InputError
from foice_eer_metric.inputs import word_is_fake

from ..audio import MAX_SECONDS, RATE, UnreadableAudio, Waveform, decode, encode, unclipped
from ..clips import Clip
from ..sources import find_clips
from ..support.files import read_record, replacing, seed_from, write_json
from ..support.progress import examples, note, track
from .catalogue import GENERATORS
from .voices import Models, Voice

T = TypeVar("T")

FORMAT = 1
RECORD = "synthesis.json"
DEFAULT_TRANSCRIBER = "openai/whisper-base"


def synthesize(
    generator: str,
    source: str | Path,
    *,
    model: str | None = None,
    vocoder: str | None = None,
    speaker_model: str | None = None,
    speaker_embeddings: str | None = None,
    transcriber: str = DEFAULT_TRANSCRIBER,
    seed: int = 0,
) -> Path:
    """Make one fake for each real clip that lacks one. No file is ever overwritten.

    Args:
        generator: "speecht5", "piper", "world" or "griffinlim".
        source: A folder that holds `real/`.
        model: A SpeechT5 Hub id or folder, or a Piper voice name or .onnx file.
        vocoder: SpeechT5's HiFi-GAN.
        speaker_model: What embeds each real clip for SpeechT5: SpeechBrain's x-vector model by default, or
            one of `transformers`. A folder that was begun with another goes on with that one.
        speaker_embeddings: Instead, one voice as a .npy file, or each speaker's as a .npz file.
        transcriber: The speech recogniser for clips that have no text.
        seed: Of whatever the generator draws at random.

    Returns:
        The folder of the fakes and their record. A split folder of the source gets its own
        `fake/<generator>/`, and this one then holds the record alone.

    Raises:
        InputError: A model does not load, or the folder holds fakes that were made in another way.

    Example:
        >>> import shutil
        >>> from foice_dataset import SAMPLE
        >>> _ = shutil.copytree(SAMPLE / "validation/real/ivrvoice", "SOURCE/real/ivrvoice")
        >>> synthesize("griffinlim", "SOURCE").as_posix()
        'SOURCE/fake/griffinlim'
    """
    name, source = generator.lower(), Path(source)
    if name not in GENERATORS:
        raise InputError(
            f"No generator {generator!r}; expected {', '.join(GENERATORS)}. "
            "FOICE audio is made with its authors' code and placed in fake/foice/."
        )
    entry = GENERATORS[name]
    if not all(map(find_spec, entry.needs_modules)):
        raise InputError(f'{name} needs an extra; in a clone of this project, run: pip install ".[{name}]"')
    given = asdict(Models(model, vocoder, speaker_model, speaker_embeddings))
    models = replace(entry.defaults, **{option: str(value) for option, value in given.items() if value})
    if not source.is_dir():
        raise InputError(f"{source} is not a folder; expected one that holds real/.")
    clips = find_clips(source)
    targets = _targets(clips, source, name)
    folder = source / "fake" / name
    earlier = _earlier_record(folder, [clip for clip in clips if clip.generator == name])
    if earlier and not speaker_model:
        models = _with_earlier_speaker_model(models, earlier, folder)
    record = {"format": FORMAT, "generator": name, **asdict(models), "seed": seed}
    record["transcriber"] = transcriber if entry.speaks_text else None
    if earlier and (
        changed := [f"{key} {earlier.get(key)}" for key in record if earlier.get(key) != record[key]]
    ):
        raise InputError(f"{folder} was made with {', '.join(changed)}; use that, or move its fakes away.")

    missing = {path: clip for path, clip in targets.items() if not path.exists()}
    if missing:
        voice = _loaded(lambda: entry.load(models, seed), name)
        write_json(folder / RECORD, record)
        _speak_all(missing, voice, transcriber if entry.speaks_text else None, seed)
    return folder


def fake_folders(source: Path, generator: str) -> list[Path]:
    """The folders that hold this generator's fakes: one, or one in each split folder."""
    folders = [source / "fake" / generator, *sorted(source.glob(f"*/fake/{generator}"))]
    return [folder for folder in folders if any(folder.rglob("*.flac"))]


def _targets(clips: list[Clip], source: Path, generator: str) -> dict[Path, Clip]:
    """Each fake keeps its real clip's split, speaker folder and file name, which is what pairs the two."""
    targets: dict[Path, Clip] = {}
    for clip in (clip for clip in clips if not clip.is_fake):
        parts = PurePosixPath(clip.id).parts
        at = next((index for index, part in enumerate(parts[:2]) if word_is_fake(part) is False), None)
        if at is None or ".." in parts:
            raise InputError(f"{clip.id} is not under real/; synthesis needs the real clips in that folder.")
        path = source.joinpath(*parts[:at], "fake", generator, *parts[at + 1 :])
        flac = path.with_suffix(".flac")
        targets[flac if flac not in targets else path.with_name(f"{path.name}.flac")] = clip
    if not targets:
        raise InputError(f"{source} has no real clips; expected audio under real/.")
    return targets


def _earlier_record(folder: Path, existing: list[Clip]) -> dict[str, Any] | None:
    """How the fakes that are already there were made."""
    if not existing:
        return None
    if not (folder / RECORD).exists():
        raise InputError(
            f"Found {examples(clip.id for clip in existing)}, which foice did not make. "
            "Move that folder away, so that two kinds of audio do not share one name."
        )
    return read_record(folder / RECORD, FORMAT)


def _with_earlier_speaker_model(models: Models, earlier: dict[str, Any], folder: Path) -> Models:
    """The default was once WavLM, and a folder must not hold voices of two kinds."""
    used = earlier.get("speaker_model")
    if used != models.speaker_model and not (models.speaker_embeddings or earlier.get("speaker_embeddings")):
        note(
            f"{folder} was begun with the speaker model {used}, and keeps it. "
            f"For {models.speaker_model}, which SpeechT5 was trained with, move its fakes away first."
        )
    return replace(models, speaker_model=used)


def _speak_all(targets: dict[Path, Clip], voice: Voice, transcriber: str | None, seed: int) -> None:
    for path, clip in track(targets.items(), "Synthesising", len(targets)):
        try:
            waveform = decode(clip.path, max_seconds=MAX_SECONDS)
            if transcriber and not clip.text:
                clip = replace(clip, text=_transcribe(waveform, transcriber))
            if transcriber and not any(map(str.isalnum, clip.text)):
                raise UnreadableAudio("it has no words to speak")
            fake = voice(clip, waveform, seed_from(clip.id, seed))
        except UnreadableAudio as error:
            note(f"Skipped {clip.id}: {error}")
            continue
        with replacing(path) as scratch:
            scratch.write_bytes(encode(unclipped(fake)))


def _transcribe(waveform: Waveform, model: str) -> str:
    is_long = len(waveform) > 30 * RATE  # past its window, Whisper needs timestamps to go on
    transcript = _recogniser(model)({"raw": waveform, "sampling_rate": RATE}, return_timestamps=is_long)
    return transcript["text"].strip()


@cache
def _recogniser(model: str) -> Callable[..., Any]:
    from transformers import pipeline

    return _loaded(lambda: pipeline("automatic-speech-recognition", model), model)


def _loaded(load: Callable[[], T], name: str) -> T:
    try:
        return load()
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"Cannot load {name}: {reason} A model may also be given as a folder.") from None
