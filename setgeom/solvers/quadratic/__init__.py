"""Systems of quadratic inequalities, proved by Lagrangian duality."""
