"""The detectors' networks, as `transformers` models. Importing them registers them there."""

from transformers import AutoConfig, AutoModelForAudioClassification

from .aasist import AasistConfig, AasistForAudioClassification
from .antideepfake import AntiDeepfakeConfig, AntiDeepfakeForAudioClassification
from .df_arena import DfArenaConfig, DfArenaForAudioClassification
from .probe import ProbeConfig, ProbeForAudioClassification
from .ren import RenConfig, RenForAudioClassification
from .spectra import SpectraConfig, SpectraForAudioClassification
from .sun import SunConfig, SunForAudioClassification
from .tcm import TcmConfig, TcmForAudioClassification
from .xlsr_aasist import XlsrAasistConfig, XlsrAasistForAudioClassification
from .xlsr_sls import XlsrSlsConfig, XlsrSlsForAudioClassification

__all__ = [
    "AasistConfig",
    "AasistForAudioClassification",
    "AntiDeepfakeConfig",
    "AntiDeepfakeForAudioClassification",
    "DfArenaConfig",
    "DfArenaForAudioClassification",
    "ProbeConfig",
    "ProbeForAudioClassification",
    "RenConfig",
    "RenForAudioClassification",
    "SpectraConfig",
    "SpectraForAudioClassification",
    "SunConfig",
    "SunForAudioClassification",
    "TcmConfig",
    "TcmForAudioClassification",
    "XlsrAasistConfig",
    "XlsrAasistForAudioClassification",
    "XlsrSlsConfig",
    "XlsrSlsForAudioClassification",
]

for _model in (globals()[name] for name in __all__ if name.endswith("ForAudioClassification")):
    AutoConfig.register(_model.config_class.model_type, _model.config_class)
    AutoModelForAudioClassification.register(_model.config_class, _model)
