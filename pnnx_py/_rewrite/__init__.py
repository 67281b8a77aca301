"""The rewriter: matching rules against a graph, and applying them until none fires."""
