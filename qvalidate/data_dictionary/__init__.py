"""Tables that describe cohort columns and UK Biobank fields, codings and code lists."""
