// The HIP runtime's functions that the probe calls for its own needs.
#pragma once

#include "hip/api.h"
#include "hook.h"
#include "kernel_table.h"

namespace gridwright::hip {

// Null if the runtime lacks it, or is not loaded; the probe never loads it.
void* runtime_function(const char* symbol);

// It has the members that a Guard asks of a driver. What CUDA calls a context is here a device.
struct Runtime {
  using Stream = hip::Stream;
  using Context = struct DeviceNumberPlusOne*;

  // Makes a device current for a while.
  class InContext {
   public:
    InContext(const Runtime& runtime, Context context);
    InContext(const InContext&) = delete;
    InContext& operator=(const InContext&) = delete;
    ~InContext();

    explicit operator bool() const { return entered_; }

   private:
    const Runtime& runtime_;
    int before_ = 0;
    bool switched_, entered_;
  };

  static Context context_of(int device) { return reinterpret_cast<Context>(intptr_t{device} + 1); }
  void current_context(Context* context) const { *context = context_of(device_of(nullptr)); }
  int device_of(Stream stream) const;
  Device describe_device(int ordinal) const;
  bool is_capturing(Stream stream) const;

  // These give an empty text for what the runtime does not know.
  static std::string error_name(Result status);
  static std::string kernel_name(HostFunction function);
  static std::string kernel_name(Function function);

  Import<> peek_at_error{runtime_function("hipPeekAtLastError")};
  Import<> take_error{runtime_function("hipGetLastError")};

  Import<int*> device_count{runtime_function("hipGetDeviceCount")};
  Import<int*> current_device{runtime_function("hipGetDevice")};
  Import<int> set_device{runtime_function("hipSetDevice")};
  Import<> synchronize_context{runtime_function("hipDeviceSynchronize")};
  Import<char*, int> device_uuid{runtime_function("hipDeviceGetUuid")};
  Import<int*, int, int> device_attribute{runtime_function("hipDeviceGetAttribute")};
  Import<char*, int> properties{runtime_function("hipGetDevicePropertiesR0600")};
  Import<char*, int> properties_before_6{runtime_function("hipGetDeviceProperties")};

  Import<int*, int, Function> function_attribute{runtime_function("hipFuncGetAttribute")};
  Import<FunctionAttributes*, HostFunction> attributes{runtime_function("hipFuncGetAttributes")};

  Import<Stream*, unsigned> create_stream{runtime_function("hipStreamCreateWithFlags")};
  Import<Stream> destroy_stream{runtime_function("hipStreamDestroy")};
  Import<Stream> synchronize_stream{runtime_function("hipStreamSynchronize")};
  Import<Stream> stream_device{runtime_function("hipGetStreamDeviceId")};
  Import<Stream, int*> capture_status{runtime_function("hipStreamIsCapturing")};
  Import<int*> exchange_capture_mode{runtime_function("hipThreadExchangeStreamCaptureMode")};
  Import<Event, Stream> record_event{runtime_function("hipEventRecord")};

  Import<Pointer, unsigned char, size_t, Stream> fill{runtime_function("hipMemsetD8Async")};
  Import<void*, Pointer, size_t, Stream> copy_to_host{runtime_function("hipMemcpyDtoHAsync")};

  Import<Graph, GraphNode*, size_t*> graph_nodes{runtime_function("hipGraphGetNodes")};
  Import<GraphNode, int*> node_type{runtime_function("hipGraphNodeGetType")};
  Import<GraphNode, Graph*> child_graph{runtime_function("hipGraphChildGraphNodeGetGraph")};
  Import<GraphNode, KernelNodeParams*> node_params{runtime_function("hipGraphKernelNodeGetParams")};
};

}  // namespace gridwright::hip
