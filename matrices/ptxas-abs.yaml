# Which ptxas began to drop an `abs` in front of a clamp? It compares machine code, so it needs no GPU.
# JAX's users met this as wrong results with no error. `--set ptxas=12.6.77..12.8.61` finds the release that fixed it.
factors:
  ptxas: 12.3.107..12.6.77
  device: none
probes:
  - name: abs-is-kept
    run: sh ptxas-abs.sh
    inputs: [ptxas-abs.sh, ptxas-abs.ptx]
    timeout: 60s
