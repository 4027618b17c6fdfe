"""Studies: reading their steps, running those that are not stored, and logging what each gave."""
