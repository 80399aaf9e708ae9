"""Paired tests of detectors on the same clips: two files, a baseline, a study, a leaderboard."""
