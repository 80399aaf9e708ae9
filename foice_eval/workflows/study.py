"""The paper's whole table: each detector before and after fine-tuning on one generator."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from foice_dataset import audit
from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.files import digest
from foice_dataset.support.progress import examples, note
from foice_eer_metric import InputError

from ..detectors.kinds import DetectorSource, load_source
from ..detectors.loading import as_list
from ..detectors.options import Labels, LoadOptions, Precision
from ..detectors.protocol import ResolvedDetector
from ..detectors.resolving import by_name, name_of, resolve
from ..report.verdict import verdicts
from ..results.commands import made_by, python_call
from ..results.comparing.changes import Variant, mean_changes, with_changes
from ..results.comparing.effects import RECALIBRATED
from ..results.records import Study
from ..results.runs import check_destination
from ..results.slicing import Columns, Slicing, Where
from ..runs import Run
from ..text import names_in
from ..training.base_model import NotTrainable, load_classifier
from ..training.probes.expert import recalibrated
from ..training.settings import DEFAULT_ENCODERS, DEFAULT_FALSE_ALARM_RATE, Settings, TrainingMethod
from .evaluation import Plan, ThresholdChoice, open_datasets, raise_failures, run_detectors
from .evaluation.datasets import chosen_clips
from .finetune import checked, target_generators, train

DEFAULT_METHODS: tuple[TrainingMethod, ...] = ("plain", "retain", "expert")


def study(
    detectors: DetectorSource | Sequence[DetectorSource],
    data: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    on: str | Sequence[str],
    methods: Sequence[TrainingMethod] = DEFAULT_METHODS,
    seeds: Sequence[int] = (0,),
    also_test: Sequence[str | Path] = (),
    window: float | None = None,
    threshold: ThresholdChoice = None,
    where: Where = None,
    by: Columns = None,
    cross: Columns = None,
    skip_failures: bool = False,
    steps: int | None = None,
    batch_size: int = 16,
    learning_rate: float | None = None,
    precision: Precision = "float32",
    conditions: str | Sequence[str] | None = None,
    seen: str | Sequence[str] = (),
    replay: str | Sequence[str] | None = None,
    layers: int | None = None,
    augment: str | Sequence[str] | None = None,
    encoder: str | Sequence[str] | None = None,
    false_alarm_rate: float = DEFAULT_FALSE_ALARM_RATE,
    device: str | None = None,
    fake_label: Labels | None = None,
    real_label: Labels | None = None,
    trust_remote_code: bool = False,
    revision: str | None = None,
    token: str | bool | None = None,
    subfolder: str | None = None,
) -> Run:
    """Fine-tune each detector by each method and seed, and score them all. The same call resumes.

    Args:
        detectors: One or several, each as `load_detector` takes it.
        data: A folder from `foice_dataset.build`, with train and test splits. Of several, the first is
            trained on, and the others count as `also_test`.
        out: The folder for the run and its checkpoints.
        on: The generators to train on, or "all".
        methods: Those of `finetune` to compare. "expert" brings along the base with only its threshold
            recalibrated. By default, a detector that cannot be trained gets an expert alone.
        seeds: Each method is run once with each.
        also_test: Other datasets, whose test splits are scored too.
        window: As in `evaluate`.
        threshold: As in `evaluate`.
        where: As in `evaluate`.
        by: As in `evaluate`.
        cross: As in `evaluate`.
        skip_failures: As in `evaluate`.
        steps: As in `finetune`.
        batch_size: As in `finetune`.
        learning_rate: As in `finetune`.
        precision: As in `finetune`.
        conditions: As in `finetune`.
        seen: As in `finetune`.
        replay: As in `finetune`.
        layers: As in `finetune`.
        augment: As in `finetune`.
        encoder: For "expert" and "probe", as in `finetune`.
        false_alarm_rate: As in `finetune`.
        device: As in `load_detector`.
        fake_label: As in `load_detector`.
        real_label: As in `load_detector`.
        trust_remote_code: As in `load_detector`.
        revision: As in `load_detector`.
        token: As in `load_detector`.
        subfolder: As in `load_detector`.

    Returns:
        A run whose rows hold the change from the base, and whose `study` holds the verdict.

    Raises:
        InputError: A detector, the data or a setting is wrong, or the splits leak.

    Example:
        >>> from foice_dataset import SAMPLE, build
        >>> data = build(SAMPLE, "DATA", conditions=["clean"], limit=60, workers=1)
        >>> from foice_eval.models import AasistConfig, AasistForAudioClassification
        >>> untrained = AasistForAudioClassification(AasistConfig(channels=[4] * 6, input_samples=9000))
        >>> untrained.save_pretrained("MODEL")
        >>> run = study("MODEL", data, "STUDY", on="piper", methods=["plain"], steps=1, batch_size=2)
        >>> sorted({row["training"] for row in run.results})
        ['base', 'plain']
    """
    call = python_call(study, locals())
    out, datasets = (
        Path(out),
        open_datasets([*([data] if isinstance(data, str | Path) else data), *also_test]),
    )
    main, *others = datasets.values()
    main.require_split("train")
    scoring = Plan(
        window=window,
        threshold=threshold,
        slicing=Slicing.of(where, by, cross),
        skip_failures=skip_failures,
        marks_further_datasets=True,
    )
    chosen_clips(datasets, scoring)  # a mistake must not surface after hours of training
    targets = target_generators(main, on)
    common = Settings(
        targets,
        steps=steps,
        batch_size=batch_size,
        learning_rate=learning_rate,
        precision=precision,
        conditions=conditions,
        seen=seen,
        replay=replay,
        layers=layers,
        augment=augment,
        encoder=names_in(encoder or DEFAULT_ENCODERS),
        false_alarm_rate=false_alarm_rate,
        fake_label=fake_label,
        trust_remote_code=trust_remote_code,
    )
    plans = [
        checked(replace(common, method=method, seed=seed), main)
        for method in dict.fromkeys(methods)
        for seed in dict.fromkeys(seeds)
    ]
    if not plans:
        raise InputError("A study needs at least one method and one seed.")
    _refuse_leaks(main, others)
    check_destination(out)
    options = LoadOptions(
        precision=precision,
        device=device,
        real_label=real_label,
        fake_label=fake_label,
        trust_remote_code=trust_remote_code,
        revision=revision,
        token=token,
        subfolder=subfolder,
    )
    bases = by_name(list(dict.fromkeys(as_list(detectors))))
    # A mistyped name must not surface after hours of training.
    suited = {name: _suited(each, plans, methods is DEFAULT_METHODS, options) for name, each in bases.items()}
    variants: dict[Variant, DetectorSource] = {}
    for name, source in bases.items():
        variants[Variant(name, name)] = source
        if "expert" in methods and threshold is None:
            variants[Variant(f"{name}+recalibrated", name, RECALIBRATED)] = source
        variants |= _trained(name, source, suited[name], main, out, options)

    def loaded(variant: Variant) -> ResolvedDetector:
        is_base = variant.training in ("base", RECALIBRATED)
        detector = resolve(variant.name, variants[variant], options if is_base else options.for_stored())
        return recalibrated(detector, main, plans[0]) if variant.training == RECALIBRATED else detector

    with made_by(call):
        run = run_detectors(map(loaded, variants), datasets, scoring)
    run = _with_verdict(run, list(variants), targets, names_in(seen))
    if processes.rank() == 0:
        run.save(out)
    raise_failures(run)
    return run


def _suited(
    source: DetectorSource, plans: Sequence[Settings], is_default: bool, options: LoadOptions
) -> Sequence[Settings]:
    frozen = [plan for plan in plans if plan.method in ("probe", "expert")]
    try:
        load = load_source if frozen == plans else load_classifier
        load(source, options)
    except NotTrainable:
        if not is_default:
            raise
        note(f"The weights of {name_of(source)} cannot be trained, so it gets an expert alone.")
        return frozen
    return plans


def _trained(
    base: str,
    source: DetectorSource,
    plans: Sequence[Settings],
    dataset: BuiltDataset,
    out: Path,
    options: LoadOptions,
) -> dict[Variant, DetectorSource]:
    """What each plan makes of a base, with where to load it from."""
    has_several_seeds = len({plan.seed for plan in plans}) > 1
    variants: dict[Variant, DetectorSource] = {}
    for plan in plans:
        name = f"{base}+{plan.method}" + (f"-seed{plan.seed}" if has_several_seeds else "")
        folder = out / "checkpoints" / f"{_file_name(base)}-{plan.method}-seed{plan.seed}"
        note(f"Fine-tuning {name}")
        # A probe owes nothing to the base, so the options that fetch the base are not for its encoders.
        own = options.for_stored() if plan.method == "probe" else options
        variants[Variant(name, base, plan.method, plan.seed)] = train(source, dataset, folder, plan, own)
    return variants


def _with_verdict(run: Run, variants: Sequence[Variant], targets: list[str], seen: list[str]) -> Run:
    known = {name: [*each["generators_seen"], *seen] for name, each in run.provenance["detectors"].items()}
    rows = with_changes(run.results, run.scores, variants, targets, known)
    changes = mean_changes(rows)
    return replace(
        run, results=rows, study=Study(on=targets, verdict=list(map(str, verdicts(changes))), cells=changes)
    )


def _refuse_leaks(main: BuiltDataset, others: Sequence[BuiltDataset]) -> None:
    if leaks := [
        finding["message"] for finding in audit(main.folder)["findings"] if finding.get("between_splits")
    ]:
        raise InputError(f"The splits of {main.folder} leak. {leaks[0]}")
    for other in others:
        if shared := sorted((main.speakers("train") | main.speakers("validation")) & other.speakers("test")):
            raise InputError(f"{other.folder} tests on speakers that training uses: {examples(shared)}.")


def _file_name(name: str) -> str:
    plain = re.sub(r"[^\w.-]", "_", name)
    return plain if plain == name else f"{plain[-40:]}-{digest(name)[:6]}"
