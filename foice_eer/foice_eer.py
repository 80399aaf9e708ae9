from foice_eer_metric.foice_eer_metric import FoiceEer  # noqa: F401
