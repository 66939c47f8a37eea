// Launch overhead from compiled code: the bare driver call, kcc's generated launcher and kcc's Rust API.
// They take turns, batch by batch, so that all three meet the same machine.
// Usage: native_loop NVCC_CUBIN KCC_CUBIN RUST_LIBRARY BATCH BATCHES
#include <dlfcn.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <vector>

#include "../driver_timing.h"
#include "add.h"

constexpr int threads = 32;

struct Launcher {
  const char* name;
  std::function<void(int)> launch_batch;
  std::vector<double> times = {};
};

Launcher bare(const char* cubin, CUdeviceptr* arrays) {
  CUmodule module;
  CUfunction add;
  check(cuModuleLoad(&module, cubin));
  check(cuModuleGetFunction(&add, module, "add"));
  return {"bare_cuLaunchKernel", [=](int count) {
            void* arguments[] = {&arrays[0], &arrays[1], &arrays[2]};
            for (int i = 0; i < count; ++i) {
              check(cuLaunchKernel(add, 1, 1, 1, threads, 1, 1, 0, nullptr, arguments, nullptr));
            }
          }};
}

Launcher generated(CUdeviceptr* arrays) {
  return {"kcc_c", [=](int count) {
            auto x = kcc_const_f32_1d_of(reinterpret_cast<float*>(arrays[0]), threads);
            auto y = kcc_const_f32_1d_of(reinterpret_cast<float*>(arrays[1]), threads);
            auto out = kcc_f32_1d_of(reinterpret_cast<float*>(arrays[2]), threads);
            for (int i = 0; i < count; ++i) {
              if (add_add(nullptr, kcc_shape_1d(1, threads), x, y, out) != KCC_OK) {
                std::fprintf(stderr, "%s\n", add_last_error());
                std::exit(1);
              }
            }
          }};
}

Launcher rust(const char* path, const char* cubin, CUdeviceptr* arrays) {
  // The library has cu* symbols of its own, which this program's must not replace.
  void* library = dlopen(path, RTLD_NOW | RTLD_DEEPBIND);
  if (!library) {
    std::fprintf(stderr, "%s\n", dlerror());
    std::exit(1);
  }
  using Prepare = void (*)(const char*, CUdeviceptr*, size_t);
  reinterpret_cast<Prepare>(dlsym(library, "prepare"))(cubin, arrays, threads);
  return {"kcc_rust", reinterpret_cast<void (*)(int)>(dlsym(library, "launch"))};
}

int main(int argc, char** argv) {
  if (argc != 6) return 2;
  int batch = std::atoi(argv[4]), batches = std::atoi(argv[5]);

  check(cuInit(0));
  enter_primary_context();
  float host[threads];
  std::iota(host, host + threads, 1.0f);
  CUdeviceptr arrays[3];
  for (CUdeviceptr& array : arrays) {
    check(cuMemAlloc(&array, sizeof host));
    check(cuMemcpyHtoD(array, host, sizeof host));
  }

  Launcher launchers[] = {bare(argv[1], arrays), generated(arrays), rust(argv[3], argv[2], arrays)};
  for (int round = 0; round < batches; ++round) {
    for (Launcher& launcher : launchers) {
      check(cuMemsetD32(arrays[2], 0, threads));
      check(cuCtxSynchronize());
      double began = now_us();
      launcher.launch_batch(batch);
      launcher.times.push_back((now_us() - began) / batch);
      check(cuMemcpyDtoH(host, arrays[2], sizeof host));
      if (host[threads - 1] != 2 * threads) return 1;
    }
  }
  for (auto& [name, launch_batch, times] : launchers) {
    std::sort(times.begin(), times.end());
    std::printf("record: {\"launcher\": \"%s\", \"median_us\": %f, \"min_us\": %f}\n", name,
                times[times.size() / 2], times[0]);
  }
}
