"""A conversion from end to end: the pipeline, the files that it writes, and advice when it refuses."""
