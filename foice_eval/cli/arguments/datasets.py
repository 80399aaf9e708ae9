"""The options of `build`, `synthesize` and `audit`."""

from pathlib import Path

from .common import Add, add_where, list_of, number, whole_number


def add_build(add: Add) -> None:
    add(
        "source", help="a folder of real/ and fake/<generator>/, a manifest, or a `datasets` folder or Hub id"
    )
    add("--out", type=Path, required=True, metavar="DATA")
    add(
        "--protocol",
        dest="protocols",
        action="append",
        metavar="[SPLIT=]FILE",
        help="ids and labels of the audio",
    )
    add("--config", help="the config of a `datasets` source")
    add("--layout", metavar="NAME", help="the public corpus that SOURCE is, where it is not recognised")
    for flag, table in (("--columns", "a manifest"), ("--key-columns", "a protocol")):
        add(
            flag,
            action="append",
            metavar="ROLE=COLUMN,...",
            help=f"for {table}; a header or a position from 1",
        )
    add("--real-label", type=list_of(str), metavar="L1,L2", help="the labels that mean real")
    add("--fake-label", type=list_of(str), metavar="L1,L2", help="the labels that mean fake")
    add_where(add)
    add(
        "--conditions",
        type=list_of(str),
        metavar="A,B",
        help="clean, noisy, denoised (the default three), denoised_fft, telephone, g722, packet_loss, "
        "opus, mp3, reverb, or module:function; + chains them, as in noisy+telephone",
    )
    add("--noise", type=Path, metavar="DIR", help="noise recordings; default: white noise")
    add(
        "--snr",
        dest="snr_db",
        type=list_of(number),
        metavar="DB",
        help="default: 10; a sweep is --snr=-5,0,10",
    )
    add(
        "--splits",
        type=list_of(number),
        metavar="0.6,0.2,0.2",
        help="speaker-disjoint train, validation and test",
    )
    add("--trim-silence", action="store_true", help="remove leading and trailing silence")
    add("--normalize-loudness", action="store_true", help="bring every clip to one level")
    add("--max-seconds", type=number, metavar="S", help="skip longer clips; default: 3600")
    add("--limit", type=whole_number, metavar="N", help="a seeded, balanced trial on N clips")
    add("--seed", type=whole_number, help="for the noise, the rooms, the splits and a trial; default: 0")
    add("--workers", type=whole_number, metavar="N", help="default: every core")


def add_synthesize(add: Add) -> None:
    add("generator", help="speecht5, piper, world or griffinlim")
    add("source", type=Path, help="a folder that holds real/")
    add("--model", help="a SpeechT5 Hub id or folder, or a Piper voice name or .onnx file")
    add("--vocoder", help="SpeechT5's HiFi-GAN")
    add(
        "--speaker-model",
        help="embeds each real clip for SpeechT5; default: speechbrain/spkrec-xvect-voxceleb",
    )
    add("--speaker-embeddings", metavar="FILE", help="instead, one voice as .npy or each speaker's as .npz")
    add("--transcriber", help="for clips with no text; default: openai/whisper-base")
    add("--seed", type=whole_number, help="default: 0")


def add_audit(add: Add) -> None:
    add("data", type=Path, help="a folder from `foice build`")
