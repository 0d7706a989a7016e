// Marked zones behind device allocations, which show a kernel writing past the end of an array.
#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string_view>
#include <vector>

#include "records.h"

namespace gridwright {

constexpr size_t kZoneBytes = 64 << 10;
constexpr unsigned char kZoneMark = 0xa5;
// A huge number in every type, so that a slot which nothing wrote spoils a sum.
constexpr unsigned char kPoison = 0x7f;
// Scratch arrays are small, and filling managed memory would move all of it to the device.
constexpr size_t kLargestPoisoned = 64 << 20;

struct Zone {
  uint64_t allocation;
  size_t offset;  // the size that the program asked for
  size_t bytes;
  void* context;

  uint64_t address() const { return allocation + offset; }
};

enum class ZoneState { unreadable, intact, overrun };

ZoneState state_of_zone(std::string_view content);

// The zones that have not been checked yet.
class Zones {
 public:
  explicit Zones(Header& header) : header_(header) {}

  void add(const Zone& zone);
  // Counts an allocation that could not be given a zone, so that it shows as unchecked.
  void add_unguarded() { ++header_.zones_marked; }

  std::optional<Zone> find(uint64_t allocation);
  // Those of one context, or all of them for null.
  std::vector<Zone> list(const void* context);
  // Counts the zone's last state and forgets it.
  void settle(const Zone& zone, ZoneState state);

 private:
  Header& header_;
  std::mutex mutex_;
  std::map<uint64_t, Zone> zones_;
};

}  // namespace gridwright
