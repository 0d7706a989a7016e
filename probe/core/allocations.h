// The one table of the memory that the program holds. Any thread may call anything.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "core/api.h"

namespace gridwright {

enum class Memory {
  device,
  managed,
  stream_ordered,
  mapping,     // made by cuMemMap
  pinned,      // host memory from the driver
  registered,  // the program's own host memory, pinned in place
};

struct Allocation {
  Pointer base;
  size_t bytes;  // as the program asked
  Memory kind;
  unsigned flags;
  Context context;      // null once that has ended: mappings and stream-ordered memory outlive it
  size_t red_zone = 0;  // the bytes of a red zone that follows, until it has been checked
};

// In a map from the start of each block to something with `bytes`: the entry, or the map's end.
template <class Blocks>
auto holding(Blocks& blocks, Pointer address) {
  auto entry = blocks.upper_bound(address);
  if (entry == blocks.begin()) return blocks.end();
  --entry;
  return address - entry->first < entry->second.bytes ? entry : blocks.end();
}

class Allocations {
 public:
  // The table stays empty unless some pass calls this while it is being made.
  void keep() { kept_ = true; }
  bool kept() const { return kept_; }

  // The allocation that holds the address.
  std::optional<Allocation> find(Pointer address);
  // The same, if it is that context's and holds all of the bytes.
  std::optional<Allocation> find(Pointer address, size_t bytes, Context context);
  // Those of one context, or all of them for null, by address.
  std::vector<Allocation> list(Context context = nullptr);

  // Two addresses can reach the same bytes only if they have the same region. It is 0 for an
  // address outside the table. It takes no lock if this thread has asked about the address lately.
  uint64_t region_of(Pointer address);

  void add(const Allocation& allocation);
  // Removes and returns those that start within the range.
  std::vector<Allocation> remove(Pointer start, size_t bytes);
  void context_ended(Context context);
  // False if the allocation has no red zone, as when another thread came first.
  bool clear_red_zone(Pointer base);

 private:
  using Table = std::map<Pointer, Allocation>;

  Table::iterator erase(Table::iterator entry);

  // Raised by each removal, which makes the threads' remembered regions stale.
  static inline std::atomic<uint64_t> generation_{1};

  bool kept_ = false;
  std::mutex mutex_;
  Table table_;
};

}  // namespace gridwright
