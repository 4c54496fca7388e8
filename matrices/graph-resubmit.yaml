# Why does a SYCL graph fail when it is submitted again before it has finished?
# Two components vary at once here. Real kernels run on the CPU, so this needs no GPU.
factors:
  libsycl: 2025.0.0..2026.2.1
  opencl-cpu: 2025.3.2..2026.2.1
  device: cpu
probes:
  - name: graph-resubmit
    build: g++ -std=c++17 -w graph-resubmit.cpp -lsycl -lOpenCL -o $BUILD_DIR/graph-resubmit
    run: $BUILD_DIR/graph-resubmit
    inputs: [graph-resubmit.cpp]
    timeout: 60s
