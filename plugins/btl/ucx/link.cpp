#include <cstring>
#include <utility>

#include <weft/fabric/region.hpp>

#include "link.hpp"

namespace weft::btl::ucx {
namespace {

constexpr std::size_t longest_packed_key = sizeof(Key) - sizeof(fabric::Region);

struct Mapped final : Exposure {
  Mapped(fabric::Endpoint& endpoint, ucp_context_h owner) : errand(endpoint), context(owner) {}
  ~Mapped() override {
    if (handle != nullptr) ucp_mem_unmap(context, handle);
  }

  bool map(Bytes memory, unsigned protection) {
    const ucp_mem_map_params_t parameters{
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH | UCP_MEM_MAP_PARAM_FIELD_PROT,
        .address = const_cast<std::byte*>(memory.data()),
        .length = memory.size(),
        .prot = protection};
    if (ucp_mem_map(context, &parameters, &handle) == UCS_OK) return true;
    handle = nullptr;
    return false;
  }

  fabric::Errand errand;
  ucp_context_h context;
  ucp_mem_h handle = nullptr;
};

ucp_request_param_t calling(ucp_send_nbx_callback_t callback, void* argument) noexcept {
  return {.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
          .cb = {.send = callback},
          .user_data = argument};
}

}  // namespace

bool Link::connect() {
  if (down()) return false;
  if (connection_ != nullptr) return true;
  // Only this mode promises that every operation completes, and that a dead peer is reported.
  const ucp_ep_params_t parameters{.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS |
                                                 UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE | UCP_EP_PARAM_FIELD_ERR_HANDLER,
                                   .address = reinterpret_cast<const ucp_address_t*>(address_.data()),
                                   .err_mode = UCP_ERR_HANDLING_MODE_PEER,
                                   .err_handler = {on_error, this}};
  const ucs_status_t status = ucp_ep_create(worker_.get(), &parameters, &connection_);
  if (status == UCS_OK) return true;
  connection_ = nullptr;
  fail(ucs_status_string(status));
  return false;
}

void Link::close() noexcept {
  if (connection_ != nullptr) worker_.close(std::exchange(connection_, nullptr));
  ++generation_;
}

void Link::on_error(void* link, ucp_ep_h connection, ucs_status_t status) {
  auto& self = *static_cast<Link*>(link);
  if (connection == self.connection_) self.fail(ucs_status_string(status));
}

Outcome Link::post(fabric::Packet& packet) {
  if (!connect()) return Outcome::failed;
  ucp_request_param_t parameters = calling(on_sent, &packet);
  const bool is_whole = packet.in_place.empty();
  if (is_whole || delivery_ == Delivery::eager) {
    parameters.op_attr_mask |= UCP_OP_ATTR_FIELD_FLAGS;
    parameters.flags = UCP_AM_SEND_FLAG_EAGER;
  }
  ucs_status_ptr_t request =
      is_whole ? ucp_am_send_nbx(connection_, whole_packet, nullptr, 0, packet.data, packet.size, &parameters)
               : ucp_am_send_nbx(connection_, split_fragment, packet.data, packet.size, packet.in_place.data(),
                                 packet.in_place.size(), &parameters);
  if (!UCS_PTR_IS_ERR(request)) return request == nullptr ? Outcome::done : Outcome::posted;
  fail(ucs_status_string(UCS_PTR_STATUS(request)));
  return Outcome::failed;
}

void Link::on_sent(void* request, ucs_status_t status, void* packet) {
  ucp_request_free(request);
  auto& sent = *static_cast<fabric::Packet*>(packet);
  if (status != UCS_OK && status != UCS_ERR_CANCELED) sent.link->fail(ucs_status_string(status));
  sent.link->finish(sent, status == UCS_OK);
}

std::unique_ptr<Exposure> Link::expose(WritableBytes memory) {
  constexpr unsigned readable = UCP_MEM_MAP_PROT_LOCAL_READ | UCP_MEM_MAP_PROT_REMOTE_READ;
  constexpr unsigned writable = UCP_MEM_MAP_PROT_LOCAL_WRITE | UCP_MEM_MAP_PROT_REMOTE_WRITE;
  auto exposure = std::make_unique<Mapped>(endpoint(), worker_.context());
  // A send buffer may be read-only.
  if (!exposure->map(memory, readable | writable) && !exposure->map(memory, readable)) return nullptr;

  void* packed = nullptr;
  std::size_t size = 0;
  if (ucp_rkey_pack(worker_.context(), exposure->handle, &packed, &size) != UCS_OK) return nullptr;
  const Owned<void, ucp_rkey_buffer_release> owned(packed);
  if (size > longest_packed_key) return nullptr;
  store(exposure->key.bytes.data(), fabric::Region{reinterpret_cast<std::uintptr_t>(memory.data()), memory.size()});
  std::memcpy(&exposure->key.bytes[sizeof(fabric::Region)], packed, size);
  return exposure;
}

template <class Start>
Outcome Link::transfer(std::size_t size, const Key& key, std::size_t offset, Completion& completion, Start start) {
  const auto region = load<fabric::Region>(key.bytes.data());
  if (!region.contains(offset, size) || !connect()) return Outcome::failed;
  if (size == 0) return Outcome::done;
  ucp_rkey_h unpacked = nullptr;
  if (ucp_ep_rkey_unpack(connection_, &key.bytes[sizeof region], &unpacked) != UCS_OK) return Outcome::failed;

  Transfer& started = transfers_.emplace_front(*this, completion, unpacked);
  started.place = transfers_.begin();
  start(started, region.address + offset, calling(on_transferred, &started));
  if (started.requests > 0) return Outcome::posted;
  const Outcome outcome = started.succeeded ? Outcome::done : Outcome::failed;
  transfers_.erase(started.place);
  return outcome;
}

Outcome Link::get(WritableBytes into, const Key& key, std::size_t offset, Completion& read) {
  return transfer(into.size(), key, offset, read, [&](Transfer& get, std::uint64_t at, ucp_request_param_t then) {
    get.add(ucp_get_nbx(connection_, into.data(), into.size(), at, get.key.get(), &then));
  });
}

Outcome Link::put(Bytes from, const Key& key, std::size_t offset, Completion& written) {
  return transfer(from.size(), key, offset, written, [&](Transfer& put, std::uint64_t at, ucp_request_param_t then) {
    put.add(ucp_put_nbx(connection_, from.data(), from.size(), at, put.key.get(), &then));
    put.add(ucp_ep_flush_nbx(connection_, &then));  // a put's own completion is only local
  });
}

void Link::Transfer::add(ucs_status_ptr_t request) noexcept {
  if (UCS_PTR_IS_ERR(request)) succeeded = false;
  if (UCS_PTR_IS_PTR(request)) ++requests;
}

void Link::on_transferred(void* request, ucs_status_t status, void* transfer) {
  ucp_request_free(request);
  auto& self = *static_cast<Transfer*>(transfer);
  if (status != UCS_OK) self.succeeded = false;
  if (--self.requests > 0) return;
  self.link.endpoint().signal(self.completion, self.succeeded);
  self.link.transfers_.erase(self.place);
}

}  // namespace weft::btl::ucx
