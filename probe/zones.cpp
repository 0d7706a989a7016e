#include "zones.h"

namespace gridwright {

ZoneState state_of_zone(std::string_view content) {
  const bool intact = content.find_first_not_of(static_cast<char>(kZoneMark)) == content.npos;
  return intact ? ZoneState::intact : ZoneState::overrun;
}

void Zones::add(const Zone& zone) {
  const std::lock_guard lock(mutex_);
  zones_[zone.allocation] = zone;
  ++header_.zones_marked;
}

std::optional<Zone> Zones::find(uint64_t allocation) {
  const std::lock_guard lock(mutex_);
  const auto found = zones_.find(allocation);
  if (found == zones_.end()) return std::nullopt;
  return found->second;
}

std::vector<Zone> Zones::list(const void* context) {
  const std::lock_guard lock(mutex_);
  std::vector<Zone> listed;
  for (const auto& [allocation, zone] : zones_) {
    if (!context || zone.context == context) listed.push_back(zone);
  }
  return listed;
}

void Zones::settle(const Zone& zone, ZoneState state) {
  const std::lock_guard lock(mutex_);
  if (!zones_.erase(zone.allocation)) return;
  if (state != ZoneState::unreadable) ++header_.zones_checked;
  if (state == ZoneState::overrun) ++header_.overruns;
}

}  // namespace gridwright
