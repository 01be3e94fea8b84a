"""What the tuned kernels are made with: Numba's options, its cache, and portable vectors."""
