"""Networks as tables for compiled kernels: the right-hand side, its Jacobian, and Newton's linear systems."""
