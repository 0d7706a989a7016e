// What the hooks that keep marked zones do, alike for each vendor. A handler takes the call, the
// vendor's function and that function's arguments; `rest` are those that it only passes on.
#pragma once

#include <algorithm>
#include <tuple>

#include "guard.h"

namespace gridwright::guard_handlers {

constexpr auto allocate = [](auto call, auto& next, Pointer* pointer, size_t bytes, auto... rest) {
  const auto of_size = [&](size_t size) { return next(pointer, size, rest...); };
  return call.backend.guard.allocate(pointer, bytes, of_size);
};

constexpr auto allocate_managed = [](auto call, auto& next, Pointer* pointer, size_t bytes,
                                     unsigned flags) {
  // The GPU may not touch memory that is attached to the host.
  if (flags != kAttachGlobal) return call.backend.guard.unguarded(next(pointer, bytes, flags));
  return allocate(call, next, pointer, bytes, flags);
};

constexpr auto allocate_pitched = [](auto call, auto& next, Pointer* pointer, size_t* pitch,
                                     size_t width, size_t height, auto... rest) {
  const auto of_height = [&](size_t rows) { return next(pointer, pitch, width, rows, rest...); };
  if (!call.backend.session.schedule.guard || !width || !height) return of_height(height);
  constexpr size_t kUsualLeastPitch = 512;
  const size_t more = kZoneBytes / std::max(width, kUsualLeastPitch) + 1;
  auto& guard = call.backend.guard;
  if (of_height(height + more) != 0) return guard.unguarded(of_height(height));
  guard.mark(*pointer, *pitch * height, std::min(kZoneBytes, *pitch * more));
  return 0;
};

constexpr auto allocate_in_stream = [](auto call, auto& next, Pointer* pointer, size_t bytes,
                                       auto... rest) {
  auto& backend = call.backend;
  if (!backend.session.schedule.guard) return next(pointer, bytes, rest...);
  using Stream = decltype(call.meant(nullptr));
  const Stream stream = call.meant(std::get<Stream>(std::tuple(rest...)));
  // A captured allocation has no memory until its graph runs.
  if (backend.driver.is_capturing(stream)) {
    return backend.guard.unguarded(next(pointer, bytes, rest...));
  }
  return backend.guard.allocate(pointer, bytes, [&](size_t size) {
    const int status = next(pointer, size, rest...);
    if (status == 0) backend.guard.wait_for(stream);
    return status;
  });
};

constexpr auto release = [](auto call, auto& next, Pointer pointer) {
  call.backend.guard.check_before_free(pointer);
  return next(pointer);
};

constexpr auto release_in_stream = [](auto call, auto& next, Pointer pointer, auto stream) {
  call.backend.guard.check_before_free(pointer, call.meant(stream));
  return next(pointer, stream);
};

// A program that asks for an allocation's size must not be offered the zone.
constexpr auto address_range = [](auto call, auto& next, Pointer* base, size_t* bytes,
                                  Pointer inside) {
  Pointer start = 0;
  const int status = next(&start, bytes, inside);
  if (status != 0) return status;
  if (base) *base = start;
  if (const auto zone = call.backend.session.zones.find(start); zone && bytes)
    *bytes = zone->offset;
  return status;
};

constexpr auto begin_capture = [](auto call, auto& next, auto... rest) {
  call.backend.guard.capture_begins();
  const int status = next(rest...);
  if (status != 0) call.backend.guard.capture_ends();
  return status;
};

}  // namespace gridwright::guard_handlers
