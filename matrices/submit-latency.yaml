# Which environment variable costs the time? It needs no GPU: `bisect-env run submit-latency.yaml`.
#
# Applications choose how to submit kernels from a variable, as llama.cpp does with GGML_SYCL_DISABLE_GRAPH.
# Here the application is the built-in probe submit-latency, whose variable is PROBE_MODE. The slow machine also had
# two other variables set, and the run tells which of the three matters.
factors:
  device: cpu
  libsycl: 2025.3.2
  env.SYCL_CACHE_IN_MEM: [null, 1]
  env.PROBE_MODE: [graph, wait]
  env.ZES_ENABLE_SYSMAN: [null, 1]
probes: [submit-latency]
