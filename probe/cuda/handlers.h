// What each hook in entries.def does, apart from launches. A handler takes the call, the driver's
// function and that function's arguments; `rest` are those that it only passes on.
#pragma once

#include <algorithm>
#include <tuple>

#include "cuda/launches.h"

namespace gridwright::cuda::handlers {

constexpr auto pass_on = [](Call, auto& next, auto... rest) { return next(rest...); };

// Loading code

constexpr auto load_image = [](Call call, auto& next, Module* module, const void* image,
                               auto... rest) {
  const Result status = next(module, image, rest...);
  if (status == kSuccess) call.backend.code.loaded_image(*module, image);
  return status;
};

constexpr auto load_file = [](Call call, auto& next, Module* module, const char* path,
                              auto... rest) {
  const Result status = next(module, path, rest...);
  if (status == kSuccess) call.backend.code.loaded_file(*module, path);
  return status;
};

template <bool kIsLibraryKernel>
constexpr auto look_up =
    [](Call call, auto& next, Function* found, Module module, const char* symbol) {
      const Result status = next(found, module, symbol);
      if (status == kSuccess) call.backend.code.derived(*found, module, symbol, kIsLibraryKernel);
      return status;
    };

constexpr auto bind_to_context = [](Call call, auto& next, auto* bound, auto* unbound) {
  const Result status = next(bound, unbound);
  if (status == kSuccess) call.backend.code.derived(*bound, unbound, nullptr, false);
  return status;
};

constexpr auto unload = [](Call call, auto& next, Module module) {
  call.backend.code.unloaded(module);
  return next(module);
};

// Graphs

constexpr auto instantiate = [](Call call, auto& next, GraphExec* exec, Graph graph, auto... rest) {
  const Result status = next(exec, graph, rest...);
  if (status == kSuccess) call.backend.graphs.instantiated(*exec, graph);
  return status;
};

constexpr auto launch_graph = [](Call call, auto& next, GraphExec exec, Stream stream) {
  return call.backend.graphs.launch(next, exec, stream);
};

constexpr auto set_node = [](Call call, auto& next, GraphExec exec, GraphNode node, auto* params) {
  const Result status = next(exec, node, params);
  if (status != kSuccess) return status;
  Graphs& graphs = call.backend.graphs;
  using Params = std::decay_t<decltype(*params)>;
  if constexpr (std::is_same_v<Params, KernelNodeParamsV1>) {
    graphs.node_changed(exec, node, {*params, nullptr, nullptr});
  } else if constexpr (std::is_same_v<Params, KernelNodeParams>) {
    graphs.node_changed(exec, node, *params);
  } else if (params->type == kKernelNode) {
    graphs.node_changed(exec, node, params->kernel);
  }
  return status;
};

constexpr auto enable_node = [](Call call, auto& next, GraphExec exec, GraphNode node,
                                unsigned on) {
  const Result status = next(exec, node, on);
  if (status == kSuccess) call.backend.graphs.node_enabled(exec, node, on);
  return status;
};

constexpr auto update_graph = [](Call call, auto& next, GraphExec exec, Graph graph, auto... rest) {
  const Result status = next(exec, graph, rest...);
  if (status == kSuccess) call.backend.graphs.updated(exec, graph);
  return status;
};

constexpr auto destroy_node = [](Call call, auto& next, GraphNode node) {
  call.backend.graphs.before_node_destroyed(node);
  return next(node);
};

constexpr auto destroy_graph = [](Call call, auto& next, Graph graph) {
  return call.backend.graphs.keep_alive(graph) ? kSuccess : next(graph);
};

constexpr auto destroy_executable = [](Call call, auto& next, GraphExec exec) {
  call.backend.graphs.forget(exec);
  return next(exec);
};

constexpr auto begin_capture = [](Call call, auto& next, auto... rest) {
  call.backend.guard.capture_begins();
  const Result status = next(rest...);
  if (status != kSuccess) call.backend.guard.capture_ends();
  return status;
};

constexpr auto end_capture = [](Call call, auto& next, Stream stream, Graph* graph) {
  const auto capturing = [&] { return call.backend.driver.is_capturing(call.meant(stream)); };
  const bool was_capturing = capturing();
  const Result status = next(stream, graph);
  if (was_capturing && !capturing()) call.backend.guard.capture_ends();
  return status;
};

// Memory

constexpr auto allocate = [](Call call, auto& next, Pointer* pointer, size_t bytes, auto... rest) {
  const auto of_size = [&](size_t size) { return next(pointer, size, rest...); };
  return call.backend.guard.allocate(pointer, bytes, of_size);
};

constexpr auto allocate_managed = [](Call call, auto& next, Pointer* pointer, size_t bytes,
                                     unsigned flags) {
  // The GPU may not touch memory that is attached to the host.
  if (flags != kAttachGlobal) return call.backend.guard.unguarded(next(pointer, bytes, flags));
  return allocate(call, next, pointer, bytes, flags);
};

constexpr auto allocate_pitched = [](Call call, auto& next, Pointer* pointer, size_t* pitch,
                                     size_t width, size_t height, unsigned element) {
  const auto of_height = [&](size_t rows) { return next(pointer, pitch, width, rows, element); };
  if (!call.backend.session.schedule.guard || !width || !height) return of_height(height);
  constexpr size_t kUsualLeastPitch = 512;
  const size_t more = kZoneBytes / std::max(width, kUsualLeastPitch) + 1;
  Guard& guard = call.backend.guard;
  if (of_height(height + more) != kSuccess) return guard.unguarded(of_height(height));
  guard.mark(*pointer, *pitch * height, std::min(kZoneBytes, *pitch * more));
  return kSuccess;
};

constexpr auto allocate_in_stream = [](Call call, auto& next, Pointer* pointer, size_t bytes,
                                       auto... rest) {
  Backend& backend = call.backend;
  if (!backend.session.schedule.guard) return next(pointer, bytes, rest...);
  const Stream stream = call.meant(std::get<Stream>(std::tuple(rest...)));
  // A captured allocation has no memory until its graph runs.
  if (backend.driver.is_capturing(stream)) {
    return backend.guard.unguarded(next(pointer, bytes, rest...));
  }
  return backend.guard.allocate(pointer, bytes, [&](size_t size) {
    const Result status = next(pointer, size, rest...);
    if (status == kSuccess) backend.guard.wait_for(stream);
    return status;
  });
};

constexpr auto release = [](Call call, auto& next, Pointer pointer) {
  call.backend.guard.check_before_free(pointer);
  return next(pointer);
};

constexpr auto release_in_stream = [](Call call, auto& next, Pointer pointer, Stream stream) {
  call.backend.guard.check_before_free(pointer, call.meant(stream));
  return next(pointer, stream);
};

// A program that asks for an allocation's size must not be offered the zone.
constexpr auto address_range = [](Call call, auto& next, Pointer* base, size_t* bytes,
                                  Pointer inside) {
  Pointer start = 0;
  const Result status = next(&start, bytes, inside);
  if (status != kSuccess) return status;
  if (base) *base = start;
  if (const auto zone = call.backend.session.zones.find(start); zone && bytes)
    *bytes = zone->offset;
  return status;
};

// Contexts

constexpr auto destroy_context = [](Call call, auto& next, Context context) {
  call.backend.around_teardown(context, [&] { return next(context) == kSuccess; });
  return *next.status;
};

// A release destroys the context only if it is the last.
constexpr auto end_primary_context = [](Call call, auto& next, int device) {
  const Driver& driver = call.backend.driver;
  const auto is_active = [&] {
    unsigned flags;
    int active = 0;
    driver.primary_state(device, &flags, &active);
    return active != 0;
  };
  Context context = nullptr;
  if (is_active() && driver.retain_primary(&context, device) == kSuccess) {
    driver.release_primary(device);
  }
  call.backend.around_teardown(context, [&] { return next(device) == kSuccess && !is_active(); });
  return *next.status;
};

}  // namespace gridwright::cuda::handlers
