"""Facts about CUDA and HIP."""
