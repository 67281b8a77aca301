"""The operator/operand graph, and the schemas of its operators."""
