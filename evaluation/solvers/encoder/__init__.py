"""Fine-tuned encoders. Only `settings` can be imported without the `models` extra."""
