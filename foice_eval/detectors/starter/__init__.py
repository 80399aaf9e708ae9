"""`starter`: a probe whose head is in this folder, and whose encoder is fetched from the Hub."""

from pathlib import Path

NAME = "starter"
HEAD = Path(__file__).with_name("head.safetensors")
KNOWN_ERRORS = (
    "It misses most modern generators, so a verdict of real proves little. In our tests it caught 82% of "
    "older fakes (ASVspoof 2019), and called 4 to 10% of real clips fake."
)
