#include "cuda/launches.h"

namespace gridwright::cuda {
namespace {

// A captured launch is only a node, which rules resize when its graph is launched. But a node
// cannot be added then, so as many are captured as any step may need.
template <class Start>
Result capture(Backend& backend, const Request& request, Stream stream, Start start) {
  Rules& rules = backend.session.rules;
  const uint32_t repeats = rules.most_repeats(rules.match(request));
  if (repeats == 1) return start(request.shape);

  Graph graph = nullptr;
  std::vector<GraphNode> nodes;
  for (uint32_t made = 0; made < repeats; ++made) {
    if (const Result status = start(request.shape)) return status;
    int state;
    const GraphNode* newest = nullptr;
    size_t count = 0;
    backend.driver.capture_info(stream, &state, nullptr, &graph, &newest, &count);
    if (count == 1) nodes.push_back(*newest);
  }
  backend.graphs.captured_repeats(graph, nodes);
  return kSuccess;
}

template <class Start>
Result submit(Call call, Function function, const LaunchConfig& config, Pin pin, Start start) {
  if (!function) return start(config.shape);
  Backend& backend = call.backend;
  const Stream stream = call.meant(config.stream);
  const Kernel& kernel = backend.code.kernel(function, stream);
  if (!kernel.of_interest) return start(config.shape);

  const Request request{&kernel, config.shape, config.dynamic_shared, pin};
  if (backend.driver.is_capturing(stream)) return capture(backend, request, stream, start);
  return backend.session.launch(request, start);
}

}  // namespace

Result launch_kernel(Call call, NextLaunch<void**>& next, Function function, unsigned gx,
                     unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                     unsigned dynamic_shared, Stream stream, void** arguments, void** extra) {
  const LaunchConfig config{{{gx, gy, gz}, {bx, by, bz}}, dynamic_shared, stream, nullptr, 0};
  return submit(call, function, config, Pin::none, [&](const Shape& shape) {
    const auto& [grid, block] = shape;
    return next(function, grid[0], grid[1], grid[2], block[0], block[1], block[2], dynamic_shared,
                stream, arguments, extra);
  });
}

Result launch_cooperative(Call call, NextLaunch<>& next, Function function, unsigned gx,
                          unsigned gy, unsigned gz, unsigned bx, unsigned by, unsigned bz,
                          unsigned dynamic_shared, Stream stream, void** arguments) {
  const LaunchConfig config{{{gx, gy, gz}, {bx, by, bz}}, dynamic_shared, stream, nullptr, 0};
  return submit(call, function, config, Pin::cooperative, [&](const Shape&) {
    return next(function, gx, gy, gz, bx, by, bz, dynamic_shared, stream, arguments);
  });
}

Result launch_configured(Call call, Next<const LaunchConfig*, Function, void**, void**>& next,
                         const LaunchConfig* config, Function function, void** arguments,
                         void** extra) {
  if (!config) return next(config, function, arguments, extra);
  const Pin pin = pin_of(config->attributes, config->attribute_count);
  return submit(call, function, *config, pin, [&](const Shape& shape) {
    LaunchConfig resized = *config;
    resized.shape = shape;
    return next(&resized, function, arguments, extra);
  });
}

}  // namespace gridwright::cuda
