# Do warp operations give the right values with each NVRTC? It needs an NVIDIA GPU, and no CUDA toolkit.
factors:
  nvrtc: [11.7.99, 12.1.105, 13.0.88]
probes: [cuda-warp]
