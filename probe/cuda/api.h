// The part of the CUDA driver's interface that the probe uses, so that it builds with no toolkit.
// tests/probe/layouts.cpp holds it against NVIDIA's headers.
#pragma once

#include <cstddef>

#include "common_api.h"

namespace gridwright::cuda {

using Result = int;
using Context = struct OpaqueContext*;
using Stream = struct OpaqueStream*;
using Event = struct OpaqueEvent*;
using Module = struct OpaqueModule*;      // a CUmodule or a CUlibrary
using Function = struct OpaqueFunction*;  // a CUfunction or a CUkernel
using Graph = struct OpaqueGraph*;
using GraphNode = struct OpaqueGraphNode*;
using GraphExec = struct OpaqueGraphExec*;

constexpr Result kSuccess = 0, kNotInitialized = 3, kDeinitialized = 4, kNotReady = 600;

constexpr uintptr_t kPerThreadStream = 2;
constexpr uint64_t kPerThreadEntryPoint = 2;

constexpr int kWarpSize = 10, kMultiprocessors = 16, kThreadsPerMultiprocessor = 39,
              kCapabilityMajor = 75, kCapabilityMinor = 76, kBlocksPerMultiprocessor = 106;
constexpr int kMaxThreads = 0, kClusterMustBeSet = 10, kRequiredClusterWidth = 11;
constexpr int kDeviceUpdatable = 13;
constexpr int kKernelNode = 0, kChildGraphNode = 4, kConditionalNode = 13;

struct LaunchConfig {
  Shape shape;
  unsigned dynamic_shared;
  Stream stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

struct KernelNodeParamsV1 {
  Function function;
  Shape shape;
  unsigned dynamic_shared;
  void** arguments;
  void** extra;
};

struct KernelNodeParams {
  KernelNodeParamsV1 launch;
  Function kernel;  // stands in for a null `launch.function`
  Context context;
};

// The start of a CUgraphNodeParams.
struct NodeParams {
  int type;
  int reserved[3];
  KernelNodeParams kernel;
};

}  // namespace gridwright::cuda
