"""What a visitor may ask of the server. The page states these, and docs/space.md explains them."""

FILE_MEGABYTES = 20
CLIP_SECONDS = 60
FILES = 200
AUDIO_MINUTES = 20
DETECTORS_AT_ONCE = 3
SCORE_ROWS = 1_000_000
RESULT_ROWS = 150
QUEUE = 32
LOADED_MODELS = 2
KEEP_MINUTES = 30

STATEMENT = (
    f"Limits: {FILE_MEGABYTES} MB a file and {CLIP_SECONDS} s a recording. An evaluation takes up to {FILES} "
    f"files, {AUDIO_MINUTES} minutes of audio and {DETECTORS_AT_ONCE} detectors. "
    f"Uploads and results are deleted after {KEEP_MINUTES} minutes."
)
