"""What every layer uses: array types, errors, files, kernels, threads and small algorithms."""
