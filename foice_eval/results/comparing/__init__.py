"""Paired tests of detectors on the same clips: a baseline, a study, a leaderboard."""
