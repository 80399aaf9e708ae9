"""The paper's detectors as `transformers` models. Importing them registers them with its Auto classes."""

from transformers import AutoConfig, AutoModelForAudioClassification

from .aasist import AasistConfig, AasistForAudioClassification
from .ren import RenConfig, RenForAudioClassification
from .sun import SunConfig, SunForAudioClassification
from .tcm import TcmConfig, TcmForAudioClassification

__all__ = [
    "AasistConfig",
    "AasistForAudioClassification",
    "RenConfig",
    "RenForAudioClassification",
    "SunConfig",
    "SunForAudioClassification",
    "TcmConfig",
    "TcmForAudioClassification",
]

for _model in (
    AasistForAudioClassification,
    RenForAudioClassification,
    SunForAudioClassification,
    TcmForAudioClassification,
):
    AutoConfig.register(_model.config_class.model_type, _model.config_class)
    AutoModelForAudioClassification.register(_model.config_class, _model)
