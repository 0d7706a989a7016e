// features STEP...: uses the parts of real CUDA that the example programs do not.
// Kernels note the size that they ran at, and `show` prints and clears those notes.
#include <cuda.h>
#include <cuda_runtime.h>
#include <nvtx3/nvToolsExt.h>

#include <cstdio>
#include <map>
#include <string>

struct Note {
  unsigned grid, block, value;
};
__device__ Note notes[64];
__device__ unsigned note_count;

__device__ void take_note(unsigned value) {
  if (blockIdx.x || threadIdx.x) return;
  notes[atomicAdd(&note_count, 1)] = {gridDim.x, blockDim.x, value};
}

extern "C" {
__global__ void plain(unsigned value) { take_note(value); }
__global__ void __launch_bounds__(256) bounded(unsigned value) { take_note(value); }
__global__ void poke(char* byte) { *byte = 0; }
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
__global__ void __cluster_dims__(2, 1, 1) clustered(unsigned value) { take_note(value); }
#else
__global__ void clustered(unsigned) {}
#endif
}

namespace {

// Takes blocks of 64 only, and is loaded from the heap as run-time-compiled code is.
const std::string kExactPtx = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry exact() .reqntid 64, 1, 1 { ret; }
)";

cudaStream_t stream;
char* allocation;
size_t allocated;

void require(int status) {
  if (status) std::printf("error %d\n", status);
}

void show() {
  Note seen[64];
  unsigned count = 0, zero = 0;
  require(cudaDeviceSynchronize());
  cudaMemcpyFromSymbol(&count, note_count, sizeof count);
  cudaMemcpyFromSymbol(seen, notes, sizeof seen);
  cudaMemcpyToSymbol(note_count, &zero, sizeof zero);
  for (unsigned i = 0; i < count; ++i) {
    std::printf("%u %u %u\n", seen[i].grid, seen[i].block, seen[i].value);
  }
}

template <class Function>
Function driver(const char* name) {
  void* found;
  cudaGetDriverEntryPointByVersion(name, &found, 12000, cudaEnableDefault);
  return reinterpret_cast<Function>(found);
}

void launch_exact() {
  CUmodule module;
  CUfunction function;
  require(driver<decltype(&cuModuleLoadData)>("cuModuleLoadData")(&module, kExactPtx.c_str()));
  driver<decltype(&cuModuleGetFunction)>("cuModuleGetFunction")(&function, module, "exact");
  const auto launch = driver<decltype(&cuLaunchKernel)>("cuLaunchKernel");
  require(launch(function, 10, 1, 1, 64, 1, 1, 0, stream, nullptr, nullptr));
}

void launch_cooperative() {
  unsigned value = 0;
  void* arguments[] = {&value};
  require(cudaLaunchCooperativeKernel(plain, 10, 64, arguments, 0, stream));
}

void launch_in_clusters(unsigned size) {
  cudaLaunchAttribute attribute{cudaLaunchAttributeClusterDimension};
  attribute.val.clusterDim = {size, 1, 1};
  const cudaLaunchConfig_t config{10, 64, 0, stream, &attribute, size > 1};
  require(cudaLaunchKernelEx(&config, plain, 0u));
}

void replay(cudaGraphExec_t exec, int times) {
  while (times--) require(cudaGraphLaunch(exec, stream));
}

void capture_and_replay(void (*body)()) {
  cudaGraph_t graph;
  cudaGraphExec_t exec;
  cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
  body();
  require(cudaStreamEndCapture(stream, &graph));
  require(cudaGraphInstantiate(&exec, graph));
  require(cudaGraphDestroy(graph));
  replay(exec, 3);
  require(cudaGraphExecDestroy(exec));
}

// As PyTorch does when its cache runs out during a capture.
void allocate_while_capturing() {
  cudaStreamCaptureMode mode = cudaStreamCaptureModeRelaxed;
  cudaThreadExchangeStreamCaptureMode(&mode);
  require(cudaFree(allocation));
  require(cudaMalloc(&allocation, allocated = 1001));
  cudaThreadExchangeStreamCaptureMode(&mode);
  void* passing;
  require(cudaMallocAsync(&passing, 100, stream));
  plain<<<10, 64, 0, stream>>>(0);
  require(cudaFreeAsync(passing, stream));
}

void edit_graph() {
  unsigned value = 1;
  void* arguments[] = {&value};
  const cudaKernelNodeParams params{reinterpret_cast<void*>(plain), 10, 64, 0, arguments};
  cudaGraph_t graph;
  cudaGraphNode_t node;
  cudaGraphExec_t exec;
  cudaGraphCreate(&graph, 0);
  cudaGraphAddKernelNode(&node, graph, nullptr, 0, &params);
  require(cudaGraphInstantiate(&exec, graph));
  value = 3;
  cudaGraphKernelNodeSetParams(node, &params);  // reaches the executable only with the update
  replay(exec, 2);
  value = 2;
  require(cudaGraphExecKernelNodeSetParams(exec, node, &params));
  value = 9;
  replay(exec, 2);
  cudaGraphNodeSetEnabled(exec, node, 0);
  replay(exec, 1);
  cudaGraphNodeSetEnabled(exec, node, 1);
  replay(exec, 1);
  cudaGraphExecUpdateResultInfo result;
  require(cudaGraphExecUpdate(exec, graph, &result));
  replay(exec, 2);
}

void create_stream() { require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking)); }

const std::map<std::string, void (*)()> kSteps = {
    {"plain", [] { plain<<<10, 64, 0, stream>>>(0); }},
    {"bounded", [] { bounded<<<10, 64, 0, stream>>>(0); }},
    {"clustered", [] { clustered<<<10, 64, 0, stream>>>(0); }},
    {"exact", launch_exact},
    {"cooperative", launch_cooperative},
    {"ex", [] { launch_in_clusters(1); }},
    {"ex-cluster", [] { launch_in_clusters(2); }},
    {"capture", [] { capture_and_replay([] { plain<<<10, 64, 0, stream>>>(0); }); }},
    {"capture-exact", [] { capture_and_replay(launch_exact); }},
    {"capture-cooperative", [] { capture_and_replay(launch_cooperative); }},
    {"capture-cluster", [] { capture_and_replay([] { launch_in_clusters(2); }); }},
    {"capture-memory", [] { capture_and_replay(allocate_while_capturing); }},
    {"edit-graph", edit_graph},
    {"malloc", [] { cudaMalloc(&allocation, allocated = 1001); }},
    {"managed", [] { cudaMallocManaged(&allocation, allocated = 1001); }},
    {"async", [] { cudaMallocAsync(&allocation, allocated = 1001, stream); }},
    {"pitch", [] { cudaMallocPitch(&allocation, &allocated, 100, 3), allocated *= 3; }},
    {"write-last", [] { poke<<<1, 1, 0, stream>>>(allocation + allocated - 1); }},
    {"write-past", [] { poke<<<1, 1, 0, stream>>>(allocation + allocated); }},
    {"free", [] { require(cudaFree(allocation)); }},
    {"free-async", [] { require(cudaFreeAsync(allocation, stream)); }},
    {"fault", [] { poke<<<1, 1, 0, stream>>>(nullptr); }},
    {"reset", [] { require(cudaDeviceReset()), create_stream(); }},
    {"push", [] { nvtxRangePushA("phase"); }},
    {"pop", [] { nvtxRangePop(); }},
    {"show", show},
};

}  // namespace

int main(int argc, char** argv) {
  create_stream();
  for (int index = 1; index < argc; ++index) {
    kSteps.at(argv[index])();
    require(cudaGetLastError());
  }
}
