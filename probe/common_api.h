// The types and constants that HIP took over from CUDA unchanged.
#pragma once

#include "shape.h"

namespace gridwright {

using Pointer = unsigned long long;

constexpr unsigned kNonBlockingStream = 1, kAttachGlobal = 1;
constexpr int kCaptureModeRelaxed = 2;
constexpr int kCooperative = 2, kClusterSize = 4, kPreferredClusterSize = 11;

union alignas(8) AttributeValue {
  char bytes[64];
  int flag;
  Dim size;
};

struct LaunchAttribute {
  int id;
  AttributeValue value;
};

}  // namespace gridwright
