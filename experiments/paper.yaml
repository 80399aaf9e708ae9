# The paper's study, on FOICE audio of your own: foice run paper.yaml
#
# Copy this file beside SOURCE, which holds real/<speaker>/ and fake/foice/<speaker>/, and beside the
# authors' checkpoints (docs/detectors.md). The noise, the denoiser and the training settings are ours.

synthesize:
  generator: speecht5
  source: SOURCE

build:
  source: SOURCE
  out: DATA
  splits: [0.6, 0.2, 0.2]
  conditions: [clean, noisy, denoised]

study:
  detectors: [aasist, "tcm:tcm.pth", "sun:sun.pth", "ren:ren.pth"]
  on: foice
  methods: plain
  out: STUDY

export:
  out: TABLES
