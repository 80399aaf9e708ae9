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
OFFLINE_SECONDS = 120  # after which a visitor has left, and their job is stopped


def recording_megabytes(max_seconds: float) -> int:
    return max(FILE_MEGABYTES, round(FILE_MEGABYTES * max_seconds / CLIP_SECONDS))


def statement(max_seconds: float) -> str:
    return (
        f"A recording may last {max_seconds:g} s and take {recording_megabytes(max_seconds)} MB. "
        f"An evaluation takes up to {FILES} files of {CLIP_SECONDS} s and {FILE_MEGABYTES} MB each, "
        f"{AUDIO_MINUTES} minutes of audio and {DETECTORS_AT_ONCE} detectors. "
        f"A zip may unpack to {UNPACKED_MEGABYTES} MB. "
        f"Uploads and results are deleted after {KEEP_MINUTES} minutes."
    )
