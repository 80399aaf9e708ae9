"""How a run was made."""

from typing import cast

from foice_dataset.storage import BuiltDataset
from foice_dataset.support import processes
from foice_dataset.support.files import digest

from ...results.records import DatasetProvenance, DetectorProvenance
from ...results.rows import Threshold
from ...scoring.scorer import Scorer


class ByNameOrSource(dict[str, DetectorProvenance]):
    """Released programs look a detector up by the path that they gave, which was then its name."""

    def __missing__(self, source: str) -> DetectorProvenance:
        for detector in self.values():
            if detector.get("source") == source:
                return detector
        raise KeyError(source)


def of_detector(
    scorer: Scorer, threshold: Threshold, failed_clips: int, warnings: list[str]
) -> DetectorProvenance:
    detector, speed = scorer.detector, scorer.times_real_time()
    ours: DetectorProvenance = {
        "source": detector.source,
        "window_seconds": scorer.window and scorer.window / detector.sampling_rate,
        "threshold": threshold.value,
        "threshold_source": threshold.source,
        "calibration": detector.calibration,
        "generators_seen": detector.generators_seen,
        "parameters": detector.parameters,
        "speed": {"times_real_time": speed, "this_machine": processes.machine()} if speed else None,
        "failed_clips": failed_clips,
        "warnings": warnings,
    }
    return cast(DetectorProvenance, {**(detector.provenance or {}), **ours})


def of_dataset(name: str, dataset: BuiltDataset, split: str) -> DatasetProvenance:
    return {
        "name": name,
        "fingerprint": dataset.fingerprint,
        "split_fingerprint": split_fingerprint(dataset, split),
        "conditions": dataset.conditions,
        "preparation": dataset.preparation,
        "notice": dataset.notice,
        "warnings": dataset.warnings,
    }


def split_fingerprint(dataset: BuiltDataset, split: str) -> str:
    """Of the audio, ids and labels of one split, whatever the others hold."""
    return digest(sorted(shard["contents"] for shard in dataset.select(split)))
