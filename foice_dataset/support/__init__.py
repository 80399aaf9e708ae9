"""What every stage needs: files, output folders, options, progress and processes."""
