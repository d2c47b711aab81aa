"""Sets on which Hotelling's statistic of affine scores is small."""
