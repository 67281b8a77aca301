"""What can be known of a graph's values without running it."""
