"""What a visitor may ask of the server. The page states these, and docs/space.md explains them."""

MEGABYTE = 2**20

FILE_MEGABYTES = 20
CLIP_SECONDS = 60
FILES = 200
AUDIO_MINUTES = 20
UNPACKED_MEGABYTES = 200
ZIP_ENTRIES = 2000
DETECTORS_AT_ONCE = 3
SCORE_ROWS = 1_000_000
RESULT_ROWS = 150
JOBS = 32
LOADED_MODELS = 2
LOADING_MODELS = 4
LOAD_MINUTES = 10
HUB_MODEL_MEGABYTES = 1500
KEEP_MINUTES = 30

STATEMENT = (
    f"Limits: {FILE_MEGABYTES} MB a file and {CLIP_SECONDS} s a recording. An evaluation takes up to {FILES} "
    f"files, {AUDIO_MINUTES} minutes of audio and {DETECTORS_AT_ONCE} detectors, and a zip may unpack to "
    f"{UNPACKED_MEGABYTES} MB. Uploads and results are deleted after {KEEP_MINUTES} minutes."
)
