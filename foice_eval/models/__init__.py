"""The paper's detectors and the probe, as `transformers` models. Importing them registers them there."""

from transformers import AutoConfig, AutoModelForAudioClassification

from .aasist import AasistConfig, AasistForAudioClassification
from .probe import ProbeConfig, ProbeForAudioClassification
from .ren import RenConfig, RenForAudioClassification
from .sun import SunConfig, SunForAudioClassification
from .tcm import TcmConfig, TcmForAudioClassification

__all__ = [
    "AasistConfig",
    "AasistForAudioClassification",
    "ProbeConfig",
    "ProbeForAudioClassification",
    "RenConfig",
    "RenForAudioClassification",
    "SunConfig",
    "SunForAudioClassification",
    "TcmConfig",
    "TcmForAudioClassification",
]

for _model in (
    AasistForAudioClassification,
    ProbeForAudioClassification,
    RenForAudioClassification,
    SunForAudioClassification,
    TcmForAudioClassification,
):
    AutoConfig.register(_model.config_class.model_type, _model.config_class)
    AutoModelForAudioClassification.register(_model.config_class, _model)
