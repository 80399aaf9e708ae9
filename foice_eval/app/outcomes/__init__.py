"""What a tab shows when its job has ended."""
