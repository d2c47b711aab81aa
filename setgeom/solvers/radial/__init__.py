"""Sets pinched at one point, whose boundary along each ray solves a quadratic."""
