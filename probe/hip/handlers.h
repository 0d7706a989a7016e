// The handlers for code, graphs, errors and devices. guard_handlers.h explains their form.
//
// Before ROCm 7, every call overwrites the last error. So where the program's call fails, a
// handler makes no other after it.
#pragma once

#include "guard_handlers.h"
#include "hip/launches.h"

namespace gridwright::hip::handlers {

using namespace guard_handlers;

constexpr auto pass_on = [](Call, auto& next, auto... rest) { return next(rest...); };

// The runtime gives a handle out again once its code is unloaded.
inline void forget_code(const void* owner) {
  for (const void* handle : Origins::all().unloaded(owner)) {
    if (Backend* backend = Backend::active()) backend->session.kernels.forget(handle);
  }
}

constexpr auto load_image = [](Call call, auto& next, Module* module, const void* image,
                               auto... rest) {
  const Result status = next(module, image, rest...);
  if (status != kSuccess || !call.backend.session.needs_holders()) return status;
  Origins::all().loaded(*module, holder_of_image(image));
  return status;
};

constexpr auto load_file = [](Call call, auto& next, Module* module, const char* path) {
  const Result status = next(module, path);
  if (status != kSuccess || !call.backend.session.needs_holders()) return status;
  const Holder::Shared holder = Holder::of_file(path);
  holder->identity();  // now, as the file may be a temporary one
  Origins::all().loaded(*module, holder);
  return status;
};

constexpr auto look_up = [](Call, auto& next, Function* found, Module module, const char* symbol) {
  const Result status = next(found, module, symbol);
  if (status == kSuccess) Origins::all().add(*found, module, nullptr);
  return status;
};

constexpr auto unload = [](Call, auto& next, Module module) {
  forget_code(module);
  return next(module);
};

constexpr auto instantiate = [](Call call, auto& next, GraphExec* exec, Graph graph, auto... rest) {
  const Result status = next(exec, graph, rest...);
  if (status == kSuccess) call.backend.note_graph(graph);
  return status;
};

constexpr auto end_capture = [](Call call, auto& next, Stream stream, Graph* graph) {
  const Result status = next(stream, graph);
  if (status == kSuccess || status == kCaptureInvalidated) call.backend.guard.capture_ends();
  return status;
};

constexpr auto peek_at_error = [](Call, auto& next) { return LastError::peek(next()); };
constexpr auto take_error = [](Call, auto& next) { return LastError::take(next()); };

constexpr auto reset_device = [](Call call, auto& next) {
  Runtime::Context device;
  call.backend.driver.current_context(&device);
  call.backend.guard.settle(call.backend.guard.inspect(device));
  return next();
};

}  // namespace gridwright::hip::handlers
