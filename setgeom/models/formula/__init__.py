"""From a formula and a table to arrays."""
