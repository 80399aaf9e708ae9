from .borrowed import InputError, ScoreWarning, __version__
from .detectors.base import Detector
from .detectors.catalogue import list_detectors
from .detectors.loading import load_detector, load_model
from .detectors.spec import DetectorSpec
from .results.comparing.leaderboard import Standing
from .results.comparing.study import MeanChange, Study
from .results.records import CrossRow, Provenance, ResultRow, SliceRow
from .results.run import Run
from .results.thresholds import Threshold
from .scoring.verdicts import RecordingResult, score_recording
from .workflows.calibrate import calibrate
from .workflows.compare import compare
from .workflows.demo import demo
from .workflows.evaluate import evaluate
from .workflows.export import export
from .workflows.finetune import finetune
from .workflows.metrics import metrics
from .workflows.register import register
from .workflows.score import Verdicts, score
from .workflows.study import study

__all__ = [
    "CrossRow",
    "Detector",
    "DetectorSpec",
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
    "Threshold",
    "Verdicts",
    "__version__",
    "calibrate",
    "compare",
    "demo",
    "evaluate",
    "export",
    "finetune",
    "list_detectors",
    "load_detector",
    "load_model",
    "metrics",
    "register",
    "score",
    "score_recording",
    "study",
]
