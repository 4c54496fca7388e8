# A commented matrix to start from.
# `bisect-env plan` checks it, `bisect-env versions libsycl` lists values, and `bisect-env probes` lists probes.
factors:
  libsycl: 2025.3.2..2026.0.0        # a range: every published version
  # igc: [2.32.7, 2.34.4]            # a list, in order
  # compute-runtime: 26.14.37833.4   # one value: held fixed
  # env.SYCL_UR_USE_LEVEL_ZERO_V2: [0, 1]
  # image: ubuntu:24.04              # or host, for no container
  device: virtual:b70                # auto is this machine's GPU; cpu runs kernels with no GPU

probes:
  - matrix-aspect
  # - name: repro
  #   build: g++ -std=c++17 repro.cpp -lsycl -o $BUILD_DIR/repro
  #   run: $BUILD_DIR/repro          # exit 0 passes, 125 is untestable, anything else fails
