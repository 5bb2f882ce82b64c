"""Training and scoring speed, against the transformers Trainer."""
