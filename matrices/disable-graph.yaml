# Which environment variable costs the tokens per second? It needs no GPU.
# The slow machine has three variables set otherwise. One is the program's own, in the manner of llama.cpp's
# GGML_SYCL_DISABLE_GRAPH.
factors:
  device: cpu
  libsycl: 2025.3.2
  env.SYCL_CACHE_IN_MEM: [null, 1]
  env.DECODE_DISABLE_GRAPH: [1, 0]
  env.ZES_ENABLE_SYSMAN: [null, 1]
probes:
  - name: tokens
    build: g++ -std=c++17 -w disable-graph.cpp -lsycl -o $BUILD_DIR/decode
    run: $BUILD_DIR/decode
    inputs: [disable-graph.cpp]
    metric: {pattern: '([0-9.]+) t/s', better: higher, tolerance: 30%}
