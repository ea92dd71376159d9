"""Progression: pooled against group-specific networks."""
