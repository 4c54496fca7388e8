# Which ptxas makes a kernel compute a wrong value? It needs an NVIDIA GPU of compute capability 9.0, such as an H100.
# The example ptxas-abs finds the same release with no GPU.
factors:
  ptxas: 12.3.107..12.6.77
probes:
  - name: abs-of-minus-three
    build: g++ ptxas-abs-gpu.cpp -ldl -o $BUILD_DIR/launch
    run: ptxas --gpu-name sm_90 ptxas-abs.ptx --output-file $TMPDIR/kernel.cubin && $BUILD_DIR/launch $TMPDIR/kernel.cubin
    inputs: [ptxas-abs-gpu.cpp, ptxas-abs.ptx]
    timeout: 60s
