// The kernel that makes a small copy. It runs as one block.
#pragma once

#include <string>

#include "core/api.h"

namespace gridwright {

constexpr char kCopyKernel[] = "gridwright_small_copy";

struct CopyKernelArguments {
  Pointer to, from;
  uint64_t bytes;
};

// With `early`, which needs sm_90, it waits for the kernel before it by itself.
// The fence lets a host that sees the copy also see what earlier kernels wrote.
inline std::string copy_kernel_ptx(bool early) {
  const std::string target = early ? ".version 7.8\n.target sm_90" : ".version 7.0\n.target sm_50";
  return target + "\n.address_size 64\n.visible .entry " + kCopyKernel +
         R"((.param .b64 p_to, .param .b64 p_from, .param .b64 p_bytes) {
  .reg .b64 to, from, bytes, at, step, bits, source, target;
  .reg .b32 thread, threads, unit, value;
  .reg .pred words, done;
  ld.param.b64 to, [p_to];
  ld.param.b64 from, [p_from];
  ld.param.b64 bytes, [p_bytes];
  or.b64 bits, to, from;
  or.b64 bits, bits, bytes;
  and.b64 bits, bits, 3;
  setp.eq.b64 words, bits, 0;
  selp.b32 unit, 4, 1, words;
  mov.b32 thread, %tid.x;
  mov.b32 threads, %ntid.x;
  mul.wide.u32 at, thread, unit;
  mul.wide.u32 step, threads, unit;
  setp.ge.u64 done, at, bytes;
  @done ret;
)" + (early ? "  griddepcontrol.wait;\n" : "") +
         R"(  membar.sys;
next:
  add.u64 source, from, at;
  add.u64 target, to, at;
  @words ld.volatile.global.b32 value, [source];
  @!words ld.volatile.global.u8 value, [source];
  @words st.volatile.global.b32 [target], value;
  @!words st.volatile.global.u8 [target], value;
  add.u64 at, at, step;
  setp.ge.u64 done, at, bytes;
  @!done bra next;
  ret;
})";
}

}  // namespace gridwright
