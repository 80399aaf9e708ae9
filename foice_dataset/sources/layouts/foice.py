"""FOICE's own output: a flat folder of `<person>_0.wav` to `<person>_99.wav`, and `<person>_CNN.wav`."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePosixPath

from foice_eer_metric.inputs import word_is_fake

from ...clips import UNKNOWN_GENERATOR, Clip
from ...progress import examples, note
from ...tables import stem
from ..folders import by_folders
from ..source import Source
from .layout import by_names

_NAME = re.compile(r"([^/\\]+)_(\d\d?|CNN)\.\w+$")


def _clip(name: str, path: Path) -> Clip | None:
    if not _NAME.search(name) or False in map(word_is_fake, name.split("/")):
        return None
    placed = by_folders({name: path}).get(name, Clip(name, path, UNKNOWN_GENERATOR))
    return replace(placed, generator="foice") if placed.generator == UNKNOWN_GENERATOR else placed


LAYOUT = by_names("files such as anna_0.wav and anna_CNN.wav", _clip, telltale=r"_CNN\.wav$")


def with_people(source: Source, is_certain: bool) -> Source:
    """The person in each file's name becomes its speaker, wherever the files lie."""
    people = _people(source.clips, is_certain or source.layout == "foice")
    if not people:
        return source
    names = sorted(set(people.values()))
    note(
        f"Took the speakers of {len(people)} fake(s) from their file names, as FOICE writes them: "
        f"{examples(names)}. To prevent that, pass --layout folders."
    )
    spelled = {name.casefold(): name for name in names}
    clips = [
        replace(
            clip,
            speaker=clip.speaker or (people.get(clip.id, "") if clip.is_fake else _person(clip, spelled)),
        )
        for clip in source.clips
    ]
    return replace(source, clips=clips, layout=source.layout or "foice")


def _people(clips: list[Clip], is_certain: bool) -> dict[str, str]:
    """By clip id."""
    nameless = [clip for clip in clips if not clip.speaker and clip.generator in ("foice", UNKNOWN_GENERATOR)]
    found = {
        clip: parts for clip in nameless if (parts := _NAME.search(clip.path.name) or _NAME.search(clip.id))
    }
    if is_certain or any(parts[2] == "CNN" for parts in found.values()):
        return {clip.id: parts[1] for clip, parts in found.items()}
    speakers_of = defaultdict(set)
    for clip in clips:
        if clip.speaker and not clip.is_fake:
            speakers_of[stem(clip.id)].add(clip.speaker.casefold())
    speakers = {speaker for each in speakers_of.values() for speaker in each}
    # A fake may instead be named after its real clip, as take_1.wav is, or be numbered, as clip_1.wav is.
    people = {
        clip.id: parts[1]
        for clip, parts in found.items()
        if clip.generator == "foice" and (stem(clip.id) not in speakers_of or parts[1].casefold() in speakers)
    }
    names = {name.casefold() for name in people.values()}
    return people if len(names) > 1 or names & speakers else {}


def _person(clip: Clip, people: dict[str, str]) -> str:
    """The person whose name a real clip's file begins with, as in anna.wav or anna_interview.wav."""
    name = PurePosixPath(clip.id).stem.casefold()
    ends = [len(name), *reversed([found.start() for found in re.finditer(r"[\W_]", name)])]
    return next((people[name[:end]] for end in ends if name[:end] in people), "")
