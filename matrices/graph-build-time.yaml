# Did any libsycl release take twice as long to finalize a large SYCL graph? Run it with --sweep.
# A slowdown that was mended later does not show at the two ends. It runs on the CPU, so it needs no GPU.
factors:
  libsycl: 2025.0.0..2026.2.1
  device: cpu
probes:
  - name: graph-build-time
    build: g++ -std=c++17 -w graph-build-time.cpp -lsycl -o $BUILD_DIR/graph-build-time
    run: $BUILD_DIR/graph-build-time 3000
    inputs: [graph-build-time.cpp]
    metric: {pattern: 'finalize_ms=([0-9.]+)', better: lower, tolerance: 100%}
    timeout: 60s
