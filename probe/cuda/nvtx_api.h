// NVTX's interface for tools; tests/probe/layouts.cpp holds it against NVIDIA's headers.
#pragma once

#include <cstddef>
#include <cstdint>

namespace gridwright::nvtx {

constexpr uint32_t kCallbacksTable = 1;
constexpr int kCoreModule = 1, kDomainModule = 5;
constexpr unsigned kStartEx = 4, kStartA = 5, kStartW = 6, kEnd = 7, kPushEx = 8, kPushA = 9,
                   kPushW = 10, kPop = 11;
constexpr unsigned kDomainStart = 2, kDomainEnd = 3, kDomainPush = 4, kDomainPop = 5,
                   kRegisterA = 10, kRegisterW = 11, kCreateDomainA = 12, kCreateDomainW = 13;
constexpr int32_t kAscii = 1, kWide = 2, kRegistered = 3;

struct Callbacks {
  size_t size;
  int (*function_table)(int module, void**** slots, unsigned* count);
};

struct Attributes {
  uint8_t unread[32];
  int32_t message_type;
  const void* message;
};

}  // namespace gridwright::nvtx
