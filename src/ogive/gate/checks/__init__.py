"""The checks. Each returns what moved, as the rest of a sentence, or None."""
