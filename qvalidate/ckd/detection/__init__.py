"""Detection: six classifiers in nested cross-validation, with and without SMOTE."""
