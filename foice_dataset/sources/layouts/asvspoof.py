"""ASVspoof 2019, 2021 and 5: folders of FLAC files, with the countermeasure protocols beside them."""

from .layout import by_protocols

LAYOUT_2019 = by_protocols(
    "protocols such as ASVspoof2019.LA.cm.train.trn.txt",
    r"ASVspoof2019\.[LP]A\.cm\.(?P<part>train|dev|eval)\.tr[nl]\.txt",
)
# The keys are a separate download, in which ASV/ holds a file of the same name for speaker verification.
LAYOUT_2021 = by_protocols(
    "its keys unpacked inside it, as in keys/LA/CM/trial_metadata.txt",
    r"(?<!ASV/)trial_metadata\.txt",
    first_line=" (bonafide|spoof) ",
    split="test",
)
LAYOUT_5 = by_protocols(
    "protocols such as ASVspoof5.train.tsv and ASVspoof5.dev.track_1.tsv",
    r"ASVspoof5\.(?P<part>train|dev|eval)(\.track_1)?\.tsv",
)
