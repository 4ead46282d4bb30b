"""Whether skills and suggestions can be believed, and what they cost."""
