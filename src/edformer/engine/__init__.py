"""All that a service does, with no HTTP."""
