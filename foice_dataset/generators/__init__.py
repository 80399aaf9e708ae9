"""Making fakes: one in `fake/<generator>/` of a source folder for each real clip."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, TypeVar

from foice_eer_metric.inputs import word_is_fake
from foice_eer_metric.problems import InputError, option

from ..audio import RATE, UnreadableAudio, Waveform, encode, unclipped
from ..clips import Clip
from ..preparation import Preparation
from ..sources import read_source
from ..support.documents import validate
from ..support.files import read_record, replacing, seed_from, write_json
from ..support.options import Option, command
from ..support.outputs import OutputKind, Overwrite, claim
from ..support.progress import examples, note, track
from .vocoders import griffin_lim, linear_prediction
from .voices import GENERATORS, Models, Voice

__all__ = ["RECORD", "fake_folders", "griffin_lim", "linear_prediction", "synthesize"]

T = TypeVar("T")
Model = str | Path | None

FORMAT = 1
RECORD = "synthesis.json"
_SYNTHESIS = OutputKind("synthesis", [RECORD], lambda folder: bool(read_record(folder / RECORD, FORMAT)))


@dataclass(frozen=True, kw_only=True)
class _Record(Models):
    """How a folder's fakes are made."""

    generator: str
    seed: int
    transcriber: str | None


@command
def synthesize(
    generator: Annotated[str, Option(f"One of {', '.join(GENERATORS)}.", positional=True)],
    source: Annotated[str | Path, Option("A folder that holds real/.", positional=True)],
    *,
    model: Annotated[
        Model, Option("A SpeechT5 Hub id or folder, or a Piper voice's name or .onnx file.")
    ] = None,
    vocoder: Annotated[Model, Option("SpeechT5's HiFi-GAN, as a Hub id or folder.")] = None,
    speaker_model: Annotated[
        Model,
        Option(
            "The x-vector model that gives SpeechT5 each real clip's voice. Default: that of earlier fakes, "
            f"or else {GENERATORS['speecht5'].defaults.speaker_model}."
        ),
    ] = None,
    speaker_embeddings: Annotated[
        Model,
        Option("Voices of your own for SpeechT5: one in a .npy file, or each speaker's in a .npz.", "FILE"),
    ] = None,
    transcriber: Annotated[
        str | Path, Option("The speech recogniser for clips with no text.")
    ] = "openai/whisper-base",
    seed: Annotated[int, Option("The seed for the generator's random choices.")] = 0,
    overwrite: Overwrite = False,
) -> Path:
    """Make one fake for each real clip that lacks one. Existing fakes are kept, unless `overwrite` is set.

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
            "FOICE audio is made with its authors' code and placed in fake/foice/.",
            "unknown_generator",
        )
    entry = GENERATORS[name]
    if not all(map(find_spec, entry.needs_modules)):
        message = f'{name} needs an extra; in a clone of this project, run: pip install ".[{name}]"'
        raise InputError(message, "missing_extra")
    if not source.is_dir():
        raise InputError(f"{source} is not a folder; expected one that holds real/.", "no_audio")
    given = {
        "model": model,
        "vocoder": vocoder,
        "speaker_model": speaker_model,
        "speaker_embeddings": speaker_embeddings,
    }
    models = replace(entry.defaults, **{key: str(value) for key, value in given.items() if value})
    recogniser = str(transcriber) if entry.speaks_text else None
    record = _Record(**asdict(models), generator=name, seed=seed, transcriber=recogniser)
    clips, folder = read_source(source).clips, source / "fake" / name
    targets = _targets(clips, source, name)
    with claim(folder, _SYNTHESIS, overwrite) as output:
        listed = [clip.path for clip in clips if clip.generator == name and clip.path.is_relative_to(source)]
        existing = {path for path in (*listed, *targets) if path.exists()}
        if existing and not overwrite:
            record = _resume(record, folder, sorted(existing), keeps_voice=not speaker_model)
        if missing := {path: clip for path, clip in targets.items() if overwrite or path not in existing}:
            voice = _load_model(lambda: entry.load(record, seed), name)
            for path in existing if overwrite else ():
                path.unlink()
            with output.replacing(keep=False) as new:
                write_json(new / RECORD, {"format": FORMAT, **asdict(record)})
            _speak_all(missing, voice, record)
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
            message = f"{clip.id} is not under real/; synthesis needs the real clips in that folder."
            raise InputError(message, "no_audio")
        path = source.joinpath(*parts[:at], "fake", generator, *parts[at + 1 :])
        flac = path.with_suffix(".flac")
        targets[flac if flac not in targets else path.with_name(f"{path.name}.flac")] = clip
    if not targets:
        raise InputError(f"{source} has no real clips; expected audio under real/.", "no_audio")
    return targets


def _resume(record: _Record, folder: Path, existing: list[Path], keeps_voice: bool) -> _Record:
    """The record to go on with. Two kinds of audio must not share one generator's name."""
    otherwise = f"or pass {option('overwrite', True)} to delete them and start again."
    if not (folder / RECORD).exists():
        message = f"Found fakes that foice did not make: {examples(existing)}. Move them away, {otherwise}"
        raise InputError(message, "foreign_output")
    earlier = validate(_Record, read_record(folder / RECORD, FORMAT), folder / RECORD)
    if keeps_voice and earlier.speaker_model != record.speaker_model:
        record = replace(record, speaker_model=earlier.speaker_model)
        if not record.speaker_embeddings:
            note(f"Using the speaker model {record.speaker_model}, with which {folder} was begun.")
    if changed := {key: value for key, value in asdict(earlier).items() if value != getattr(record, key)}:
        used = ", ".join(
            option(key, value) if value is not None else f"no {option(key)}" for key, value in changed.items()
        )
        message = f"The fakes in {folder} were made with {used}. Use the same, {otherwise}"
        raise InputError(message, "other_settings", earlier=changed)
    return record


def _speak_all(targets: dict[Path, Clip], voice: Voice, record: _Record) -> None:
    loaded = zip(targets, Preparation().load(targets.values()), strict=True)
    for path, (clip, waveform, faults) in track(loaded, "Synthesizing", len(targets)):
        try:
            if waveform is None:
                raise UnreadableAudio(faults[0])
            if record.transcriber and not clip.text:
                clip = replace(clip, text=_transcribe(waveform, record.transcriber))
            if record.transcriber and not any(map(str.isalnum, clip.text)):
                raise UnreadableAudio("it has no words to speak")
            fake = voice(clip, waveform, seed_from(clip.id, record.seed))
        except UnreadableAudio as error:
            note(f"Skipped {clip.id}: {error}.")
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

    return _load_model(lambda: pipeline("automatic-speech-recognition", model), model)


def _load_model(load: Callable[[], T], name: str) -> T:
    try:
        return load()
    except (OSError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        message = f"Cannot load {name}: {reason} A model may also be given as a folder."
        raise InputError(message, "bad_model") from None
