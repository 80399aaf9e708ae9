from .borrowed import InputError, ScoreWarning, __version__
from .detectors.loading import load_detector, load_model
from .detectors.protocol import Detector
from .results.records import CrossRow, MeanChange, Provenance, ResultRow, SliceRow, Standing, Study
from .runs import Run
from .scoring.recordings import RecordingResult, score_recording
from .training.calibration import calibrate
from .workflows.evaluate import evaluate
from .workflows.export import export
from .workflows.finetune import finetune
from .workflows.study import study

__all__ = [
    "CrossRow",
    "Detector",
    "InputError",
    "MeanChange",
    "Provenance",
    "RecordingResult",
    "ResultRow",
    "Run",
    "ScoreWarning",
    "SliceRow",
    "Standing",
    "Study",
    "__version__",
    "calibrate",
    "evaluate",
    "export",
    "finetune",
    "load_detector",
    "load_model",
    "score_recording",
    "study",
]
