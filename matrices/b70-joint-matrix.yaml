# Why does joint_matrix say "no matrix hardware on the target device" on an Arc Pro B70?
# The real libsycl releases are asked about a virtual B70, so this needs no GPU.
factors:
  libsycl: 2025.0.0..2026.2.1
  device: virtual:b70
probes: [matrix-aspect]
