"""Running any command as an experiment, and finding what it depends on."""
