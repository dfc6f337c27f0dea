"""Find which tensors of two versions of a model stand for each other."""
