"""Turn texts and pictures into vectors. See docs/probes.md."""
