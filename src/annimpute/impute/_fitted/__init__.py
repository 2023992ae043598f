"""Imputers for new samples: `model` can be saved, and `trained` serves scikit-learn and cross-validation."""
