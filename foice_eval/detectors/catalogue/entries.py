"""What is known of each released detector. A new size of a family is one more entry."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal

from foice_dataset.support.options import command

from .. import starter


def _attacks(last: int) -> tuple[str, ...]:
    return tuple(f"A{number:02}" for number in range(1, last + 1))


# The generators that a training corpus is known to hold. `names.has_seen` allows for other spellings.
_GENERATORS = {
    "ASVspoof 2019 LA": _attacks(6),
    "ASVspoof 2019, 2021 and 5": _attacks(32),
    "DFADD": ("gradtts", "matchatts", "naturalspeech2", "pflowtts", "styletts2"),
    "LibriSeVoc": ("wavegrad", "diffwave", "parallelwavegan", "wavernn", "wavenet", "melgan"),
    "MLAAD": (
        *("speecht5", "bark", "blizzard2013_capacitron-t2-c50", "ek1_tacotron2", "fast_pitch", "glow-tts"),
        *("griffinlim", "jenny_jenny", "mms-tts", "neural_hmm", "overflow", "parler_tts", "sam_tacotron-DDC"),
        *("tacotron2-DCA", "tacotron2-DDC", "tacotron2-DDC_ph", "tortoise-v2", "vits", "vits--neon"),
    ),
    "WaveFake": (
        *("hifigan", "melgan", "melgan_large", "full_band_melgan", "multi_band_melgan", "parallelwavegan"),
        "waveglow",
    ),
    "Griffin-Lim, Piper and WORLD fakes": ("griffinlim", "piper", "world"),
}
# Only for these is that all of them, so that any other generator is known to be unseen.
_FULLY_LISTED = {"ASVspoof 2019 LA", "LibriSeVoc", "Griffin-Lim, Piper and WORLD fakes"}


@dataclass(frozen=True, kw_only=True)
class Entry:
    name: str
    family: str  # NAME in NAME:CHECKPOINT
    network: str | None  # how its classes in `foice_eval.models` begin; None for `starter`
    settings: Mapping[str, Any] = field(default_factory=dict)  # where they differ from the network's own
    description: str
    reliability: str  # how far it can be trusted on modern fakes
    catches_modern_fakes: bool = False
    parameters: int
    license: str  # of the weights; details go in brackets
    training_data: tuple[str, ...]  # empty if it is undisclosed
    eer: float | None = None  # as published; we have not measured it
    eer_corpus: str = "In-the-Wild"
    eer_source: str | None = None
    # The weights are in a Hub repository, under the first of `files` that it has, or else at `url`.
    repository: str | None = None
    files: tuple[str, ...] = ("model.safetensors",)
    revision: str | None = None
    url: str | None = None  # without a hash, a page from which the user fetches them
    sha256: str | None = None
    # What our network was compared with the authors' on.
    checked_with: Literal["released weights", "seeded weights"] = "seeded weights"

    @property
    def megabytes(self) -> float:
        return round(4 * self.parameters / 1e6, 1)

    @property
    def size(self) -> str:
        return f"{self.megabytes / 1000:.1f} GB" if self.megabytes >= 1000 else f"{self.megabytes:.3g} MB"

    @property
    def generators_seen(self) -> list[str]:
        return list(dict.fromkeys(name for each in self.training_data for name in _GENERATORS.get(each, ())))

    @property
    def training_data_known(self) -> bool:
        """Whether `generators_seen` is complete."""
        return bool(self.training_data) and _FULLY_LISTED.issuperset(self.training_data)

    @property
    def needs_checkpoint(self) -> bool:
        return self.url is not None and self.sha256 is None


def _antideepfake(
    size: str, encoder: str, parameters: int, eers: tuple[float, float], **pin: Any
) -> list[Entry]:
    """Each size was released twice: trained with RawBoost augmentation, and without it (`-nda`)."""
    entry = Entry(
        name=f"antideepfake-{size}",
        family="antideepfake",
        network="AntiDeepfake",
        description=f"AntiDeepfake (2025): the {encoder} encoder, trained on many corpora of fake speech.",
        reliability="It was trained on many modern generators, SpeechT5 among them. On deepfakes from 2024 "
        "(Deepfake-Eval-2024), its authors report EERs of 27 to 33% for this family.",
        catches_modern_fakes=True,
        parameters=parameters,
        license="CC BY-NC-SA 4.0 (non-commercial)",
        training_data=(
            *("MLAAD", "ASVspoof 2019, 2021 and 5", "Codecfake", "DFADD", "SpoofCeleb", "WaveFake"),
            "vocoded LibriTTS and VoxCeleb2",
        ),
        eer_source="authors' README",
        repository=f"nii-yamagishilab/{encoder}-anti-deepfake",
    )
    plain = replace(entry, name=f"{entry.name}-nda", repository=f"{entry.repository}-nda", eer=eers[1])
    return [replace(entry, eer=eers[0], **pin), plain]


def _df_arena(size: str, parameters: int, eer: float, revision: str) -> Entry:
    return Entry(
        name=f"df-arena-{size.lower()}",
        family="df-arena",
        network="DfArena",
        description=f"DF Arena {size} (2026): XLS-R with Conformer blocks, trained on many corpora.",
        reliability="It was trained on many modern generators, SpeechT5 among them. It has no published "
        "threshold, so calibrate it.",
        catches_modern_fakes=True,
        parameters=parameters,
        license="non-commercial (the authors' own)",
        training_data=(
            *("MLAAD", "ASVspoof 2019 LA", "ASVspoof 5", "Codecfake", "CtrSVDD", "DFADD", "EnvSDD"),
            *("LibriSeVoc", "SpoofCeleb"),
        ),
        eer=eer,
        eer_source="other projects",
        repository=f"Speech-Arena-2025/DF_Arena_{size}_V_1",
        files=("pytorch_model.bin", "model.safetensors"),
        revision=revision,
    )


_FROM_2019 = "It was trained on six generators from 2019, and misses many modern fakes."
_VOCODERS_ONLY = "It was trained on six vocoders alone, so expect it to miss other kinds of fake."
_AASIST_FILES = "https://raw.githubusercontent.com/clovaai/aasist/a04c986/models/weights"
_AASIST = Entry(
    name="aasist",
    family="aasist",
    network="Aasist",
    description="AASIST (2021): a tiny graph network on the raw waveform, and the usual baseline.",
    reliability="It was trained on six generators from 2019, and is near chance on modern fakes.",
    parameters=297_866,
    license="MIT",
    training_data=("ASVspoof 2019 LA",),
    eer=0.0083,
    eer_corpus="ASVspoof 2019 LA",
    eer_source="arXiv:2110.01200",
    url=f"{_AASIST_FILES}/AASIST.pth",
    sha256="51d2d9cf0738172f61e2a384ec50a54a55363240f67c971ed55a92435bc1a1c0",
    checked_with="released weights",
)

_ENTRIES = [
    *_antideepfake(
        "small",
        "wav2vec-small",
        95_046_146,
        (0.0424, 0.0465),
        revision="9a13264b5dcc827a8d5a4f8e01fccefa392f886b",
        sha256="828ee456122f86d5d631cb7895a10e5c62c78a4fcb8a8b1c42cb5838a9abcfe0",
    ),
    *_antideepfake("large", "wav2vec-large", 317_392_642, (0.0191, 0.0225)),
    *_antideepfake("mms-300m", "mms-300m", 317_392_642, (0.0290, 0.0200)),
    *_antideepfake("mms-1b", "mms-1b", 965_517_314, (0.0182, 0.0186)),
    *_antideepfake("xls-r-1b", "xls-r-1b", 965_517_314, (0.0135, 0.0136)),
    *_antideepfake("xls-r-2b", "xls-r-2b", 2_162_936_194, (0.0123, 0.0131)),
    _df_arena("500M", 436_200_000, 0.0176, "8258fa8e74ff9b8ad20d4c939c1a7f694a6e4080"),
    _df_arena("1B", 1_148_000_000, 0.0091, "fb6ce85de12c2c5a509d89114adaf827dd75f49f"),
    Entry(
        name="spectra-aasist3",
        family="spectra-aasist3",
        network="Spectra",
        description="Spectra-AASIST3 (2026): XLS-R with graph attention, under a permissive licence.",
        reliability="Its authors report EERs of 1.2% on In-the-Wild and 15% on ASVspoof 5, on their own "
        "leaderboard. Its training data is undisclosed.",
        catches_modern_fakes=True,
        parameters=319_051_189,
        license="Apache-2.0",
        training_data=(),
        eer=0.012,
        eer_source="authors' leaderboard",
        repository="lab260/Spectra-AASIST3",
        revision="bc0ded888080ddad493177bb53aa6f5b95219d7c",
        sha256="327762caab3106ecee5f26b821ccdc6ab1fe34906a3e7042f416c87927df2088",
    ),
    Entry(
        name="xlsr-aasist",
        family="xlsr-aasist",
        network="XlsrAasist",
        description="XLSR-AASIST (2022): XLS-R in place of AASIST's filter bank.",
        reliability=_FROM_2019,
        parameters=317_837_834,
        license="none stated (code: MIT)",
        training_data=("ASVspoof 2019 LA",),
        eer=0.112,
        eer_source="leaderboards",
        repository="SpeechAntiSpoofingBenchmarks/W2V2-AASIST",
        files=("LA_model.pth",),
        revision="196128e5a5101d5cb6ac7701597891bc7de7e7b5",
        sha256="bd6f36097259fe54e7004eb983651e5304d807be81156dbd04faccb70d91e10c",
    ),
    Entry(
        name="xlsr-sls",
        family="xlsr-sls",
        network="XlsrSls",
        description="XLSR-SLS (2024): a gated sum of all of XLS-R's layers.",
        reliability=_FROM_2019,
        parameters=340_790_021,
        license="none stated",
        training_data=("ASVspoof 2019 LA",),
        eer=0.0746,
        eer_source="authors' paper",
        repository="SpeechAntiSpoofingBenchmarks/XLSR-SLS",
        files=("MMpaper_model.pth",),
        revision="6b99ebc9d9240571c4fe21b364d49845ce9b6bd9",
    ),
    _AASIST,
    replace(
        _AASIST,
        name="aasist-l",
        family="aasist-l",
        settings={"channels": (32, 32, 24, 24, 24, 24), "pool_ratios": (0.4, 0.5, 0.7)},
        description="AASIST-L (2021): a lighter AASIST.",
        parameters=85_306,
        eer=0.0099,
        url=f"{_AASIST_FILES}/AASIST-L.pth",
        sha256="814331d088032bb4c3fa61cc014789eadeed464209dd094ab3a2dd6ffbdce27a",
    ),
    Entry(
        name="tcm",
        family="tcm",
        network="Tcm",
        description="TCM (2024): XLS-R with narrow Conformer blocks.",
        reliability=_FROM_2019,
        parameters=320_000_000,
        license="none stated (code: MIT)",
        training_data=("ASVspoof 2019 LA",),
        url="https://github.com/ductuantruong/tcm_add",
    ),
    Entry(
        name="sun",
        family="sun",
        network="Sun",
        description="Sun et al. (2023): RawNet2 with a second head that names the vocoder.",
        reliability=_VOCODERS_ONLY,
        parameters=18_678_185,
        license="none stated (code: MIT)",
        training_data=("LibriSeVoc",),
        eer=0.0013,
        eer_corpus="LibriSeVoc",
        eer_source="arXiv:2304.13085",
        url="https://github.com/csun22/Synthetic-Voice-Detection-Vocoder-Artifacts",
    ),
    Entry(
        name="ren",
        family="ren",
        network="Ren",
        description="Ren et al. (2025): RawNet2, trained to separate vocoder artifacts from content.",
        reliability=_VOCODERS_ONLY,
        parameters=74_612_237,
        license="non-commercial (code: CC BY-NC 4.0; weights: none stated)",
        training_data=("LibriSeVoc",),
        url="https://github.com/Purdue-M2/AI-Synthesized-Voice-Generalization",
    ),
    Entry(
        name=starter.NAME,
        family=starter.NAME,
        network=None,
        description="A small probe on wav2vec2-base, fitted by this project on openly licensed speech.",
        reliability=starter.KNOWN_ERRORS,
        parameters=94_400_000,  # of the encoder that is downloaded
        license="Apache-2.0",
        training_data=("ASVspoof 2019 LA", "Griffin-Lim, Piper and WORLD fakes"),
        checked_with="released weights",
    ),
]
CATALOGUE = {entry.name: entry for entry in _ENTRIES}


@command
def list_detectors() -> list[dict[str, Any]]:
    """List the detectors that are available by name. Nothing is downloaded.

    Returns:
        A record for each, with its `name`, `parameters`, `megabytes`, `license`, `training_data` (empty if
        undisclosed), `generators_seen` (complete only if `training_data_known`), published `eer` with
        `eer_corpus` and `eer_source`, and the origin of its weights. `checked_with` says on which weights
        it was compared with its authors' code.

    Example:
        >>> {each["name"]: each["license"] for each in list_detectors()}["spectra-aasist3"]
        'Apache-2.0'
    """
    derived = ("megabytes", "generators_seen", "training_data_known", "needs_checkpoint")
    records = [asdict(entry) | {key: getattr(entry, key) for key in derived} for entry in CATALOGUE.values()]
    return [{key: each[key] for key in each if key not in ("network", "settings")} for each in records]
