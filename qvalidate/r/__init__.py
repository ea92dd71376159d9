"""R functions that the bridge calls. They also run in plain R."""
