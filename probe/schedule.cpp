#include "schedule.h"

#include <algorithm>
#include <charconv>
#include <stdexcept>

namespace gridwright {
namespace {

constexpr uint64_t kMostRepeats = 100;
// gridwright looks for this text in the library's file, to tell whether it can follow a schedule.
// Through a volatile pointer, it cannot be folded into instructions.
const char* const volatile kHeading = "gridwright-schedule 2";

// Removes and returns what comes before the separator; all of the text, if there is none.
std::string_view take_until(std::string_view& text, char separator) {
  const std::string_view head = text.substr(0, text.find(separator));
  text.remove_prefix(std::min(text.size(), head.size() + 1));
  return head;
}

// The fields of one line, read from left to right.
class Fields {
 public:
  Fields(std::string_view line, size_t number) : rest_(line), line_number_(number) {}

  void require(bool holds, const char* complaint) const {
    if (!holds) throw std::runtime_error("line " + std::to_string(line_number_) + ": " + complaint);
  }

  void finish() const { require(rest_.empty(), "too many fields"); }

  std::string_view word() { return take_until(rest_, ' '); }

  uint64_t number(uint64_t least, uint64_t most = UINT64_MAX) {
    return to_number(word(), least, most);
  }

  template <class Enum>
  Enum choice(std::initializer_list<std::string_view> names) {
    const auto found = std::find(names.begin(), names.end(), word());
    require(found != names.end(), "an unknown choice");
    return static_cast<Enum>(found - names.begin());
  }

  Dim dim() {
    const auto axis = [](uint64_t size) { return static_cast<uint32_t>(size); };
    std::string_view axes = word();
    return {axis(to_number(take_until(axes, 'x'), 1, UINT32_MAX)),
            axis(to_number(take_until(axes, 'x'), 1, UINT32_MAX)),
            axis(to_number(axes, 1, UINT32_MAX))};
  }

  // An equals sign, then percent-encoded bytes.
  std::string text() {
    const std::string_view field = word();
    require(field.substr(0, 1) == "=", "a text must start with =");
    std::string decoded;
    for (size_t at = 1; at < field.size(); ++at) {
      if (field[at] != '%') {
        decoded += field[at];
        continue;
      }
      require(at + 2 < field.size(), "a cut-off escape");
      decoded += static_cast<char>(to_number(field.substr(at + 1, 2), 1, 255, 16));
      at += 2;
    }
    return decoded;
  }

  // Whether the next field holds a value. A star stands for none, and is passed over.
  bool given() {
    if (rest_.substr(0, rest_.find(' ')) != "*") return true;
    word();
    return false;
  }

 private:
  uint64_t to_number(std::string_view digits, uint64_t least, uint64_t most, int base = 10) const {
    uint64_t value = 0;
    const char* end = digits.data() + digits.size();
    const auto [stop, error] = std::from_chars(digits.data(), end, value, base);
    require(error == std::errc() && stop == end, "not a number");
    require(least <= value && value <= most, "a number out of range");
    return value;
  }

  std::string_view rest_;
  size_t line_number_;
};

void read_options(Fields& fields, Schedule& schedule) {
  schedule.tracing = fields.choice<Tracing>({"off", "kernels", "full"});
  schedule.guard = fields.number(0, 1);
  schedule.poison = fields.number(0, 1);
  schedule.watch_faults = fields.number(0, 1);
  schedule.launch_limit = fields.number(0);
}

Rule read_rule(Fields& fields, size_t index) {
  Rule rule{};
  rule.symbol = fields.text();
  if (fields.given()) rule.block = fields.dim();
  if (fields.given()) rule.grid = fields.dim();
  if (fields.given()) rule.architecture = fields.text();
  if (fields.given()) rule.holder = fields.text();
  rule.hold = fields.number(1);
  if (fields.given()) rule.clock = fields.number(0, index);
  return rule;
}

Step read_step(Fields& fields) {
  Step step{};
  if (fields.given()) step.block = fields.dim();
  step.grid_mode = fields.choice<GridMode>({"keep", "fixed", "cover", "at-most", "half"});
  step.grid = fields.dim();
  step.per_multiprocessor = fields.number(0, 1);
  step.repeats = static_cast<uint32_t>(fields.number(0, kMostRepeats));
  return step;
}

}  // namespace

Schedule parse_schedule(std::string_view text) {
  if (take_until(text, '\n') != kHeading) {
    throw std::runtime_error("line 1: not a schedule of this version");
  }
  Schedule schedule;
  Fields options(take_until(text, '\n'), 2);
  read_options(options, schedule);
  options.finish();

  auto& rules = schedule.rules;
  for (size_t line = 3;; ++line) {
    Fields fields(take_until(text, '\n'), line);
    const std::string_view keyword = fields.word();
    if (keyword == "step") {
      fields.require(!rules.empty(), "a step outside a rule");
      rules.back().steps.push_back(read_step(fields));
    } else {
      fields.require(rules.empty() || !rules.back().steps.empty(), "a rule has no steps");
      if (keyword == "rule") {
        rules.push_back(read_rule(fields, rules.size()));
      } else if (keyword == "library") {
        schedule.libraries.push_back(fields.text());
      } else {
        fields.require(keyword == "end" && text.empty(), "expected a rule, a step or the end");
      }
    }
    fields.finish();
    if (keyword == "end") return schedule;
  }
}

}  // namespace gridwright
