"""Detectors: anything that turns waveforms into log-odds of fake. Torch is imported only to load a model."""
