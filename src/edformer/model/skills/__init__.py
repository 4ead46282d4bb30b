"""What a learner knows of each skill: a small state, with rules that a teacher can read."""
