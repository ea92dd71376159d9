"""Ordered risk tiers: XGBoost tuned by four searches, against sixteen baselines."""
