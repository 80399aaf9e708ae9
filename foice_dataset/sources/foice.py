"""FOICE's own output: a flat folder of `<person>_0.wav` to `<person>_99.wav`, and `<person>_CNN.wav`."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

from foice_eer_metric.inputs import word_is_fake
from foice_eer_metric.problems import option

from ..clips import UNKNOWN_GENERATOR, Clip
from ..support.progress import examples, note
from ..tables import stem
from .folders import clips_by_folder
from .source import Source

_NAME = re.compile(r"([^/\\]+)_(\d\d?|CNN)\.\w+$")


def foice_clip(name: str, path: Path) -> Clip | None:
    if not _NAME.search(name) or False in map(word_is_fake, name.split("/")):
        return None
    placed = clips_by_folder({name: path}).get(name, Clip(name, path, UNKNOWN_GENERATOR))
    return replace(placed, generator="foice") if placed.generator == UNKNOWN_GENERATOR else placed


def with_people(source: Source, is_certain: bool) -> Source:
    """The person in each file's name becomes its speaker, wherever the files lie."""
    people = _people(source.clips, is_certain or source.layout == "foice")
    if not people:
        return source
    names = sorted(set(people.values()))
    note(
        f"Took these speakers from the fakes' file names, as FOICE writes them: {examples(names)}. "
        f"To prevent that, pass {option('layout', 'folders')}."
    )
    spelled = {name.casefold(): name for name in names}
    clips = [
        replace(clip, speaker=people.get(clip.id, clip.speaker))
        if clip.is_fake
        else replace(clip, speaker=clip.speaker or _person(clip, spelled))
        for clip in source.clips
    ]
    has_foice = any(clip.generator == "foice" for clip in clips)
    return replace(source, clips=clips, layout=source.layout or ("foice" if has_foice else None))


def _people(clips: list[Clip], is_certain: bool) -> dict[str, str]:
    """By clip id."""
    real = [clip for clip in clips if clip.speaker and not clip.is_fake]
    speakers, originals = {clip.speaker.casefold() for clip in real}, {stem(clip.id) for clip in real}
    by_folder: dict[Path, dict[Clip, str]] = defaultdict(dict)
    for clip in clips:
        # A folder such as fake/foice/output/ has been taken for a speaker's.
        is_nameless = not clip.speaker or clip.speaker == clip.path.parent.name
        if clip.is_fake and is_nameless and (parts := _NAME.search(clip.path.name) or _NAME.search(clip.id)):
            by_folder[clip.path.parent][clip] = parts[1]
    everyone = {name.casefold() for found in by_folder.values() for name in found.values()}
    people = {}
    for found in by_folder.values():
        is_output = is_certain or any(stem(clip.id).endswith("_cnn") for clip in found)
        for clip, name in found.items():
            if clip.speaker:
                fits = is_output and len(set(found.values())) > 1 and clip.speaker.casefold() not in speakers
            else:
                # A fake may be named after its real clip, as take_1.wav is, or be numbered, as clip_1.wav is.
                is_likely = clip.generator == "foice" and len(everyone) > 1 and stem(clip.id) not in originals
                fits = is_output or is_likely or name.casefold() in speakers
            if fits:
                people[clip.id] = name
    return people


def _person(clip: Clip, people: dict[str, str]) -> str:
    """The person whose name a real clip's file begins with, as in anna.wav or anna_interview.wav."""
    name = PurePosixPath(clip.id).stem.casefold()
    ends = [len(name), *reversed([found.start() for found in re.finditer(r"[\W_]", name)])]
    return next((people[name[:end]] for end in ends if name[:end] in people), "")
