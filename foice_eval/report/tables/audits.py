"""What a dataset's cues give away."""

from foice_dataset import Audit

from .table import Table, names, rates

_NOTE = "The EER that each cue reaches alone on the {} audio. 50 means that it gives nothing away."


def cue_tables(audit: Audit) -> list[Table]:
    """Against all the real clips, and where there are several corpora, against each one's own."""
    overall = [{"generator": name, **eers} for name, eers in audit["cue_eer"].items()]
    corpora = audit.get("cue_eer_by_corpus", {})
    within = [
        {"generator": name, "corpus": corpus, **eers}
        for corpus, generators in corpora.items()
        for name, eers in generators.items()
    ]
    cues = next(iter(audit["cue_eer"].values()), {})
    return [
        Table(
            title,
            [
                *(names(key.capitalize(), rows, key) for key in keys),
                *(rates(cue.capitalize(), rows, cue) for cue in cues),
            ],
            _NOTE.format(audit["condition"]),
            is_matrix=True,
        )
        for title, keys, rows in (
            ("Each cue against all real clips", ["generator"], overall),
            ("Each cue within a corpus", ["corpus", "generator"], within if len(corpora) > 1 else []),
        )
        if rows
    ]
