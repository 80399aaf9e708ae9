"""The paper's whole table: each detector before and after fine-tuning on one generator."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from foice_dataset.auditing import audit
from foice_dataset.built import BuiltDataset
from foice_dataset.files import digest
from foice_dataset.progress import examples, note
from foice_eer_metric import InputError

from . import processes
from .changes import Variant, summarise, verdict, with_changes
from .classifiers import load_classifier
from .detectors import load_detector
from .evaluation import as_list, check_settings, run_detectors
from .names import short_names
from .runs import Run, check_destination
from .training.finetuning import finetune
from .training.settings import METHODS, Settings, names_in


def study(
    detectors: str | Path | Sequence[str | Path],
    data: str | Path,
    out: str | Path,
    *,
    on: str | Sequence[str],
    methods: Sequence[str] = METHODS,
    seeds: Sequence[int] = (0,),
    also_test: Sequence[str | Path] = (),
    window: float | None = None,
    threshold: float | str | None = None,
    **training: Any,
) -> Run:
    """Fine-tune each detector by each method and seed, score them all, and write the run to `out`.

    `also_test` adds the test splits of other datasets. `training` holds further options of `finetune`.
    Finished checkpoints and scores are reused, so the same call resumes an interrupted study.
    """
    out, datasets = Path(out), [BuiltDataset.open(folder) for folder in (data, *also_test)]
    datasets[0].require_split("train")
    check_settings(datasets, "test", threshold, window)
    targets = datasets[0].find_generators(names_in(on), "train")
    plans = [
        Settings(targets, method, seed, **training)
        for method in dict.fromkeys(methods)
        for seed in dict.fromkeys(seeds)
    ]
    if not plans:
        raise InputError("A study needs at least one method and one seed.")
    _refuse_leaks(datasets)
    check_destination(out)
    loading: dict[str, Any] = {
        "fake_label": plans[0].fake_label,
        "trust_remote_code": plans[0].trust_remote_code,
    }
    bases = short_names([str(detector) for detector in as_list(detectors)])
    for source in bases.values():
        load_classifier(source, **loading)  # a mistyped name must not surface after hours of training

    variants: dict[Variant, str | Path] = {}
    for base, source in bases.items():
        variants[Variant(base, base)] = source
        for plan in plans:
            name = f"{base}+{plan.method}" + (f"-seed{plan.seed}" if len(seeds) > 1 else "")
            folder = out / "checkpoints" / f"{_file_name(base)}-{plan.method}-seed{plan.seed}"
            note(f"Fine-tuning {name}")
            finetune(source, data, folder, on=targets, method=plan.method, seed=plan.seed, **training)
            variants[Variant(name, base, plan.method, plan.seed)] = folder

    def loaded(variant: Variant) -> Any:
        # A checkpoint of ours names its labels, whatever the base called them.
        options = loading if variant.training == "base" else {**loading, "fake_label": None}
        return load_detector(variants[variant], plans[0].precision, **options)

    run = run_detectors(
        ((variant.name, loaded(variant)) for variant in variants),
        datasets,
        window=window,
        threshold=threshold,
    )
    described = run.provenance["detectors"]
    seen = {name: [*each["generators_seen"], *plans[0].seen] for name, each in described.items()}
    rows = with_changes(run.results, run.scores, list(variants), targets, seen)
    summaries = summarise(rows)
    run = replace(run, results=rows, study={"on": targets, "verdict": verdict(summaries), "cells": summaries})
    if processes.rank() == 0:
        run.save(out)
    return run


def _refuse_leaks(datasets: Sequence[BuiltDataset]) -> None:
    main, *others = datasets
    if leaks := [
        finding["message"] for finding in audit(main.folder)["findings"] if finding.get("between_splits")
    ]:
        raise InputError(f"The splits of {main.folder} leak. {leaks[0]}")
    for other in others:
        if shared := sorted((main.speakers("train") | main.speakers("validation")) & other.speakers("test")):
            raise InputError(f"{other.folder} tests on speakers that training hears: {examples(shared)}.")


def _file_name(name: str) -> str:
    plain = re.sub(r"[^\w.-]", "_", name)
    return plain if plain == name else f"{plain[-40:]}-{digest(name)[:6]}"
