"""A learner's state, its bytes, and how both are loaded and committed."""
