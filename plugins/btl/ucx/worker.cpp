#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>

#include <fmt/format.h>

#include <weft/fabric/back_end.hpp>
#include <weft/framework/error.hpp>

#include "worker.hpp"

namespace weft::btl::ucx {
namespace {

void require(ucs_status_t status, std::string_view call) {
  if (status != UCS_OK) throw Error("UCX's {} failed: {}", call, ucs_status_string(status));
}

void set_list(ucp_config_t& config, const char* name, const std::vector<std::string>& items) {
  if (items.empty()) return;
  require(ucp_config_modify(&config, name, fmt::format("{}", fmt::join(items, ",")).c_str()), "ucp_config_modify");
}

/// UCX names its resources only in this listing, as "rc_mlx5/mlx5_0:1" and the like.
bool uses_any(ucp_context_h context, std::initializer_list<std::string_view> transports) {
  char* text = nullptr;
  std::size_t size = 0;
  std::FILE* stream = ::open_memstream(&text, &size);
  if (stream == nullptr) throw_system_error("list UCX's resources");
  ucp_context_print_info(context, stream);
  std::fclose(stream);
  const Owned<char, std::free> owned(text);
  const std::string_view listing(text, size);
  return std::ranges::any_of(transports, [&](auto name) { return listing.find(name) != std::string_view::npos; });
}

}  // namespace

Worker::Worker(const std::vector<std::string>& transports, const std::vector<std::string>& devices, std::size_t peers) {
  ucp_config_t* read = nullptr;
  require(ucp_config_read(nullptr, nullptr, &read), "ucp_config_read");
  const Owned<ucp_config_t, ucp_config_release> config(read);
  set_list(*config, "TLS", transports);
  set_list(*config, "NET_DEVICES", devices);

  const ucp_params_t wanted{.field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS,
                            .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
                            .estimated_num_eps = peers};
  ucp_context_h context = nullptr;
  if (const ucs_status_t status = ucp_init(&wanted, config.get(), &context); status != UCS_OK) {
    throw Error("UCX cannot start: {}; `ucx_info -d` lists the choices for btl_ucx_transports and btl_ucx_devices",
                ucs_status_string(status));
  }
  context_.reset(context);
  for (const std::string& device : devices) {
    if (!uses_any(context, {fmt::format("/{}\n", device)})) {
      throw Error("UCX cannot use '{}' of btl_ucx_devices; `ucx_info -d` lists the choices", device);
    }
  }

  // UCX warns of a variable that is set in vain.
  fabric::Variables variables;
  const std::string segment_size = std::to_string(shared_memory_payload + 256);
  if (shares_memory()) {
    variables = {{"UCX_MM_ERROR_HANDLING", "y"},  // or a connection that reports errors could not use shared memory
                 {"UCX_MM_SEG_SIZE", segment_size.c_str()},
                 {"UCX_MM_RX_BUFS_GROW", "272"}};  // about half as many as usual, and yet more than its queue takes
  }
  const fabric::TemporaryVariables environment(variables);
  // Calls come from any thread, one at a time. Whatever is in flight at the end is abandoned on purpose.
  const ucp_worker_params_t parameters{.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE | UCP_WORKER_PARAM_FIELD_FLAGS,
                                       .thread_mode = UCS_THREAD_MODE_SERIALIZED,
                                       .flags = UCP_WORKER_FLAG_IGNORE_REQUEST_LEAK};
  ucp_worker_h worker = nullptr;
  require(ucp_worker_create(context, &parameters, &worker), "ucp_worker_create");
  worker_.reset(worker);
}

bool Worker::drives_hardware() const { return uses_any(context(), {" rc_", " dc_", " ud_", " srd/", " ugni_"}); }

bool Worker::shares_memory() const { return uses_any(context(), {" posix/", " sysv/", " xpmem/"}); }

std::vector<std::byte> Worker::address() const {
  ucp_worker_attr_t attributes{.field_mask = UCP_WORKER_ATTR_FIELD_ADDRESS};
  require(ucp_worker_query(get(), &attributes), "ucp_worker_query");
  const auto* first = reinterpret_cast<const std::byte*>(attributes.address);
  std::vector<std::byte> address(first, first + attributes.address_length);
  ucp_worker_release_address(get(), attributes.address);
  return address;
}

int Worker::descriptor() const {
  int descriptor = -1;
  require(ucp_worker_get_efd(get(), &descriptor), "ucp_worker_get_efd");
  return descriptor;
}

void Worker::on_message(unsigned id, ucp_am_recv_callback_t callback, void* argument) {
  const ucp_am_handler_param_t handler{.field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                                                     UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
                                       .id = id,
                                       .flags = UCP_AM_FLAG_WHOLE_MSG,
                                       .cb = callback,
                                       .arg = argument};
  require(ucp_worker_set_am_recv_handler(get(), &handler), "ucp_worker_set_am_recv_handler");
}

void Worker::close(ucp_ep_h connection) noexcept {
  const auto closed = [](void* request, ucs_status_t /*status*/, void* worker) {
    ucp_request_free(request);
    --static_cast<Worker*>(worker)->closes_;
  };
  const ucp_request_param_t parameters{
      .op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
      .flags = UCP_EP_CLOSE_FLAG_FORCE,
      .cb = {.send = closed},
      .user_data = this};
  ucs_status_ptr_t request = ucp_ep_close_nbx(connection, &parameters);
  if (UCS_PTR_IS_PTR(request)) ++closes_;
}

}  // namespace weft::btl::ucx
