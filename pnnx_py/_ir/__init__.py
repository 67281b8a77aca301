"""The operator/operand graph, its dimensions and its schemas."""
