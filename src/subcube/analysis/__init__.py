"""Questions answered from a model: interaction indices and the best input."""
