"""`study`: each detector before and after fine-tuning, as in the paper."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Unpack

from foice_dataset.audio import decode
from foice_dataset.clips import StoredClip
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.files import digest
from foice_dataset.support.options import Option, command, parameters
from foice_dataset.support.outputs import Overwrite, claim
from foice_dataset.support.progress import examples, note
from foice_eer_metric.problems import InputError, option

from ..detectors.base import Detector
from ..detectors.loading import open_detector, specify
from ..detectors.names import has_seen
from ..detectors.spec import Detectors, DetectorSpec, LoadOptions
from ..report.verdict import headline, limits, verdicts
from ..results.comparing.study import BASE, RECALIBRATED, Role, Study, Training, find_changes
from ..results.run import Run
from ..results.storage import RUN
from ..text import names_in
from ..training.checkpoints import read_training_record
from ..training.methods import METHODS, METHODS_HELP, Seed, Settings, Targets, TrainingMethod, TrainingOptions
from .evaluation import Plan, ScoringOptions, open_datasets, raise_failures, run_detectors
from .finetune import train, training_settings

_DEFAULT_METHODS = ("plain", "expert")


class Variant(NamedTuple):
    """What one detector of a study is."""

    base: str
    training: str = BASE  # or RECALIBRATED, or the fine-tuning method
    seed: int | None = None


class _Options(ScoringOptions, TrainingOptions, LoadOptions, total=False):
    pass


@command
def study(
    detectors: Detectors,
    data: Annotated[
        str | Path | Sequence[str | Path],
        Option("A built dataset with train and test splits. Any further ones are only tested on.", "DATA"),
    ],
    out: Annotated[
        Path, Option("The folder for the run and its checkpoints. Earlier ones move to previous/.", "RUN")
    ],
    *,
    on: Targets,
    methods: Annotated[
        TrainingMethod | Sequence[TrainingMethod] | None,
        Option(
            f"The methods to compare: {METHODS_HELP}. By default plain and expert, or expert alone for a "
            "detector whose weights cannot be trained.",
            "A,B",
            flags=("--methods", "--method"),
        ),
    ] = None,
    seeds: Annotated[
        Seed | Sequence[Seed],
        Option("Each method is run once with each seed.", "0,1,2", flags=("--seeds", "--seed")),
    ] = (0,),
    also_test: Annotated[
        str | Path | Sequence[str | Path],
        Option("Another dataset to test on, with its own real clips.", "DATA"),
    ] = (),
    overwrite: Overwrite = False,
    **options: Unpack[_Options],
) -> Run:
    """Fine-tune each detector by each method and seed, and compare it with its base. The same call resumes.

    Returns:
        A run whose rows hold the change from the base, and whose `study` holds the findings.

    Raises:
        InputError: A detector, the data or a setting is wrong, or the splits leak.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> data = build(SAMPLE, "DATA", conditions=["clean"], limit=60, workers=1)
        >>> from foice_eval.models import AasistConfig, AasistForAudioClassification
        >>> untrained = AasistForAudioClassification(AasistConfig(channels=[4] * 6, input_samples=9000))
        >>> untrained.save_pretrained("MODEL")
        >>> run = study("MODEL", data, "STUDY", on="piper", methods=["plain"], steps=1, batch_size=2)
        >>> [finding["training"] for finding in run.study["findings"]]
        ['plain']
    """
    # Every mistake must show before hours of training.
    datasets = open_datasets([*_listed(data), *_listed(also_test)], "test")
    name, main = next(iter(datasets.items()))
    main.require_split("train")
    scoring = Plan.of(options, marks_further_datasets=True)
    scoring.choose_clips(datasets)
    plans = [
        training_settings(
            main,
            on,
            method,
            seed,
            {**options, "layers": None} if METHODS[method].changes_weights else options,
        )
        for method in _items("methods", _DEFAULT_METHODS if methods is None else methods)
        for seed in _items("seeds", seeds)
    ]
    _refuse_leaks(*datasets.values())
    with claim(out, RUN, overwrite, shared=True):
        bases = [(base, _plans_for(base, plans, methods is None)) for base in specify(detectors, options)]
        loaders: dict[str, Callable[[], Detector]] = {}
        variants, training = {}, Training(dataset=name, conditions=plans[0].names("conditions"), detectors={})
        for base, own in bases:
            loaders[base.name], variants[base.name] = partial(open_detector, base), Variant(base.name)
            if options["threshold"] is None and (
                experts := [each for each in own if each.method == "expert"]
            ):
                control = f"{base.name}+{RECALIBRATED}"
                loaders[control] = partial(_recalibrate, base, main, experts[0])
                variants[control] = Variant(base.name, RECALIBRATED)
            for plan in own:
                spec = _train(base, main, plan, len({each.seed for each in own}) > 1, out, overwrite)
                loaders[spec.name] = partial(open_detector, spec)
                variants[spec.name] = Variant(base.name, plan.method, plan.seed)
                training["detectors"][spec.name] = _describe_training(Path(spec.text))
        run, failures = run_detectors(loaders, datasets, scoring)
        generators = [each for dataset in datasets.values() for each in dataset.generators()]
        run = add_study(run, variants, plans[0].on, plans[0].names("seen"), generators, training)
        if processes.rank() == 0:
            run.save(out, overwrite)
    raise_failures(failures)
    return run


def add_study(
    run: Run,
    variants: Mapping[str, Variant],
    on: Sequence[str],
    seen: Sequence[str] = (),
    generators: Sequence[str] = (),
    training: Training | None = None,
) -> Run:
    """The run as a study. `seen` adds to what the bases record. `generators` are those of every split."""
    described = run.provenance["detectors"]

    def role(row: Mapping[str, Any]) -> Role:
        if row["generator"].casefold() in map(str.casefold, on):
            return "target"
        # A method may bring generators of its own, as `retain` does with its resynthesis.
        names = {row["detector"], variants[row["detector"]].base} & described.keys()
        known = [*on, *seen, *(each for name in names for each in described[name]["generators_seen"])]
        return "seen" if has_seen(row["generator"], known, True) else "unseen"

    rows: list[Any] = [
        {**row, **variants[row["detector"]]._asdict(), "role": role(row)} for row in run.results
    ]
    rows = [row | {"seen": True} if has_seen(row["generator"], seen, True) else row for row in rows]
    rows, findings, cells = find_changes(rows, run.scores)
    tested = {row["generator"] for row in run.results}
    bases = [name for name, each in variants.items() if each.training == BASE and name in described]
    record = Study(
        on=list(on),
        verdict=[],
        findings=findings,
        cells=cells,
        untested=[name for name in dict.fromkeys([*on, *generators]) if name not in tested],
        unknown_training=[name for name in bases if not described[name]["training_data_known"]],
        training=training,
    )
    record["verdict"] = [headline(record), *verdicts(record), *limits(record)]
    return replace(run, results=rows, study=record)


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str | Path | int) else list(value)


def _items(name: str, given: Any) -> list[Any]:
    """The distinct items of one of `study`'s lists, each checked against its declared type."""
    declared = next(each for each in parameters(study) if each.name == name)
    if not (items := names_in(given) if isinstance(given, str) else _listed(given)):
        raise InputError(f"{option(name)} is empty; a study needs at least one.", "bad_option", name=name)
    return list(dict.fromkeys(map(declared.convert, items)))


def _refuse_leaks(main: BuiltDataset, *others: BuiltDataset) -> None:
    """Training leaves out copies of its own dataset's test clips, but it knows nothing of the others'."""
    speakers = main.speakers("train") | main.speakers("validation")
    for dataset in (main, *others):
        if shared := sorted(speakers & dataset.speakers("test")):
            raise InputError(
                f"The splits leak: {dataset.folder} tests on speakers that training uses "
                f"({examples(shared)}). Keep each speaker in one split.",
                "speaker_leak",
            )
    trained = {digest(clip.audio) for clip in _clips(main, "train", "validation")} if others else set()
    for dataset in others:
        copies = (clip for clip in _clips(dataset, "test") if digest(clip.audio) in trained)
        if shared := [clip.id for clip in copies if decode(clip.audio).any()]:
            raise InputError(
                f"The splits leak: {dataset.folder} tests on audio that training uses ({examples(shared)}). "
                "Remove those clips from one of the datasets.",
                "copies_between_splits",
            )


def _clips(dataset: BuiltDataset, *splits: str) -> Iterator[StoredClip]:
    return dataset.clips(
        [shard for split in splits for shard in dataset.select(split, dataset.plainest_condition)]
    )


def _plans_for(base: DetectorSpec, plans: Sequence[Settings], is_default: bool) -> Sequence[Settings]:
    from ..training.networks import is_trainable

    frozen = [plan for plan in plans if not METHODS[plan.method].changes_weights]
    if is_trainable(base) or len(frozen) == len(plans):
        return plans
    if not is_default:
        message = f"The weights of {base.name} cannot be trained; use {option('methods', ['expert'])}."
        raise InputError(message, "not_trainable")
    note(f"The weights of {base.name} cannot be trained, so it gets an expert alone.")
    return frozen


def _train(
    base: DetectorSpec, dataset: BuiltDataset, plan: Settings, name_seed: bool, out: Path, overwrite: bool
) -> DetectorSpec:
    name = f"{base.name}+{plan.method}" + (f"-seed{plan.seed}" if name_seed else "")
    folder = out / "checkpoints" / f"{_file_name(base.name)}-{plan.method}-seed{plan.seed}"
    note(f"Fine-tuning {name}")
    train(base, dataset, folder, plan, overwrite)
    # The options that chose the base's files and classes say nothing about the checkpoint's.
    kept = {key: getattr(base, key) for key in ("precision", "device", "trust_remote_code", "token")}
    return DetectorSpec(folder, name=name, **kept)


def _recalibrate(base: DetectorSpec, dataset: BuiltDataset, plan: Settings) -> Detector:
    from ..training.expert import recalibrated

    return recalibrated(open_detector(base), dataset, plan)


def _describe_training(folder: Path) -> dict[str, int]:
    record = read_training_record(folder)
    clips = {f"n_{label}": count for label, count in (record.clips or {}).items()}
    return clips | {key: record.settings[key] for key in ("steps", "batch_size") if record.settings.get(key)}


def _file_name(name: str) -> str:
    plain = re.sub(r"[^\w.-]", "_", name)
    return plain if plain == name else f"{plain[-40:]}-{digest(name)[:6]}"
