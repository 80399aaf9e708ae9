"""Fine-tuning: a detector and a train split in, another detector out."""
