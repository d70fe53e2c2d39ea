"""All that speaks to LightGBM, or reads its models."""
