"""Sets known by their values and gradients: local search, and proofs by tangents."""
