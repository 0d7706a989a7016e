// What passes may ask of CUDA or HIP. These calls bypass the hooks and the chain.
#pragma once

#include <stdexcept>

#include "core/commands.h"
#include "core/hook.h"
#include "core/operations.h"

namespace gridwright {

struct MemoryRange {
  Pointer address;
  size_t bytes;
};

class Vendor {
 public:
  virtual ~Vendor() = default;

  virtual Context current_context() const = 0;  // null if there is none
  virtual Context context_of(Stream stream) const = 0;
  // Gives what `leave` needs to undo it, or nothing if it failed. Use InContext.
  virtual std::optional<Context> enter(Context context) const = 0;
  virtual void leave(Context entered) const = 0;
  // The ordinal of the context's GPU, or of the current context's for null.
  virtual int gpu_of(Context context) const = 0;
  virtual Gpu describe_gpu(int ordinal) const = 0;
  virtual std::string error_name(Result status) const = 0;
  // A number for the recording, where the vendor's timer does not tell a kernel's stream.
  virtual std::optional<uint64_t> stream_number(Stream) const { return std::nullopt; }

  // Only CUDA has these.

  // Launches into `launch.stream`, at any time.
  virtual Result launch(const Launch&) const { return kInvalidValue; }
  // Nothing if the driver cannot tell. For the program's kernels, Session::parameters asks once.
  virtual std::optional<Parameters> parameters(Function, bool /* is_library_kernel */) const {
    return std::nullopt;
  }
  // The kernel's function in the current context.
  virtual Function function_of(const Kernel& kernel) const { return kernel.handle; }
  // A variable in the module of such a function.
  virtual std::optional<MemoryRange> variable(Function, const std::string& /* name */) const {
    return std::nullopt;
  }
  // Loads PTX or a cubin into the current context. Throws std::runtime_error with the reason.
  virtual Function load_function(const std::string& /* image */,
                                 const std::string& /* symbol */) const {
    throw std::runtime_error("only CUDA can load one");
  }
  // Copies what the program may have set. False if `from` must run in clusters.
  virtual bool copy_attributes(const std::string& /* symbol */, Function /* from */,
                               Function /* to */) const {
    return false;
  }

  // Sends a command into its stream.
  virtual Result submit(const Command&) const { return kInvalidValue; }
  // Does the one-off work for graphs in the current context. False if they cannot stand for
  // commands.
  virtual bool prepare_graphs() const { return false; }
  // Null if the driver refuses it.
  virtual std::unique_ptr<CommandGraph> make_graph(const std::vector<Command>&) const {
    return nullptr;
  }
  // Empty if the process can have compressible memory on this GPU.
  virtual std::string why_no_compression(int /* gpu */) const { return "only CUDA offers it"; }
  // At least so many bytes, or nothing if the driver refuses. `unmap` does not wait for the GPU.
  virtual std::optional<MemoryRange> map_compressible(size_t, int /* gpu */) const {
    return std::nullopt;
  }
  virtual void unmap(const MemoryRange&) const {}
  // Use ClientWatch. The count rises whenever there may be a new client.
  virtual uint64_t client_changes() const { return 0; }
  virtual std::vector<std::string> clients() const { return {}; }

  Import<int*> driver_version;
  Import<Pointer*, size_t> allocate_memory;
  Import<unsigned long long*, const void*, Pointer> memory_access;
  Import<int*, int, Function> read_function_attribute;
  Import<GraphExec, GraphNode, unsigned*> node_enabled;
  Import<GraphExec, GraphNode, unsigned> set_node_enabled;

  // Functions that both vendors have. Each adapter's constructor fills them in.
  Import<> synchronize_context;
  Import<Stream*, unsigned> create_stream;
  Import<Stream> destroy_stream;
  Import<Stream> query_stream, synchronize_stream;
  Import<Stream, int*> capture_status;
  Import<int*> exchange_capture_mode;
  Import<Event*, unsigned> create_event;
  Import<Event, Stream> record_event;
  Import<Event> query_event, synchronize_event;
  Import<Stream, void (*)(void*), void*> call_on_host;
  Import<Pointer*, size_t, unsigned> allocate_pinned;
  Import<Pointer> free_memory, free_pinned;
  Import<void*, int, Pointer> pointer_attribute;
  Import<Pointer, unsigned char, size_t, Stream> fill;
  Import<void*, Pointer, size_t, Stream> copy_to_host;
  Import<Pointer, const void*, size_t, Stream> copy_to_device;
  Import<Graph, GraphNode*, size_t*> graph_nodes;
  Import<GraphNode, int*> node_type;
  Import<GraphNode, Graph*> child_graph;

  // 0 for pageable memory, which the driver does not know.
  unsigned memory_type(Pointer address) const {
    unsigned type = 0;
    return pointer_attribute(&type, kMemoryType, address) == kSuccess ? type : 0;
  }

  bool is_pageable(Pointer address, size_t bytes) const {
    return address && !memory_type(address) && !memory_type(address + bytes - 1);
  }

  bool is_capturing(Stream stream) const {
    // The legacy stream cannot be captured, and asking about it is an error while another is.
    int status = 0;
    return !is_legacy(stream) && capture_status(stream, &status) == kSuccess && status != 0;
  }

  // Waits for a stream that is not being captured, even while others are.
  Result wait_for(Stream stream) const;

  // Runs `enqueue(stream)` to its end in a new stream, without waiting for the program's work.
  template <class Enqueue>
  bool run_aside(Enqueue enqueue) const;
};

// Makes a context current for a while.
class InContext {
 public:
  InContext(const Vendor& vendor, Context context)
      : vendor_(vendor), entered_(context ? vendor.enter(context) : std::nullopt) {}
  InContext(const InContext&) = delete;
  InContext& operator=(const InContext&) = delete;
  ~InContext() {
    if (entered_) vendor_.leave(*entered_);
  }

  explicit operator bool() const { return entered_.has_value(); }

 private:
  const Vendor& vendor_;
  const std::optional<Context> entered_;
};

// For a while, lets this thread make calls that a stream capture elsewhere would forbid.
class RelaxedCapture {
 public:
  explicit RelaxedCapture(const Vendor& vendor) : vendor_(vendor) {
    vendor_.exchange_capture_mode(&mode_);
  }
  RelaxedCapture(const RelaxedCapture&) = delete;
  RelaxedCapture& operator=(const RelaxedCapture&) = delete;
  ~RelaxedCapture() { vendor_.exchange_capture_mode(&mode_); }

 private:
  const Vendor& vendor_;
  int mode_ = kCaptureModeRelaxed;
};

inline Result Vendor::wait_for(Stream stream) const {
  const RelaxedCapture relaxed(*this);
  return synchronize_stream(stream);
}

template <class Enqueue>
bool Vendor::run_aside(Enqueue enqueue) const {
  const RelaxedCapture relaxed(*this);
  Stream stream;
  if (create_stream(&stream, kNonBlockingStream) != kSuccess) return false;
  const bool done = enqueue(stream) == kSuccess && synchronize_stream(stream) == kSuccess;
  destroy_stream(stream);
  return done;
}

}  // namespace gridwright
