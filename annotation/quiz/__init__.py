"""Human-baseline studies, which docs/quiz.md describes."""
