
#include <weft/request/buffered_space.hpp>

namespace weft::request {
namespace {

std::map<const Context*, BufferedSpace>& spaces() {
  static Immortal<std::map<const Context*, BufferedSpace>> attached;
  return *attached;
}

/// Completed by the space that it waits for.
class Flushing final : public Operation {
  void start(Request& /*request*/) override {}
};

}  // namespace

BufferedSpace::Block::Block(BufferedSpace& space, std::size_t size) : space_(space) {
  if (!space.memory_) {
    automatic_ = std::make_unique_for_overwrite<std::byte[]>(size);
    bytes_ = {automatic_.get(), size};
  } else if (size > 0) {
    const std::size_t offset = space.find_room(size);
    space.next_offset_ = space.ends_by_offset_[offset] = offset + size;
    bytes_ = space.memory_->subspan(offset, size);
  }
  number_ = ++space.blocks_made_;
  ++space.blocks_held_;
}

BufferedSpace::Block::~Block() {
  if (space_.memory_ && !bytes_.empty()) space_.ends_by_offset_.erase(bytes_.data() - space_.memory_->data());
  if (--space_.blocks_held_ == 0) space_.next_offset_ = 0;
  for (Flush& flush : space_.flushes_) {
    if (number_ <= flush.last_block) --flush.blocks_left;
  }
  space_.complete_flushes();
}

void BufferedSpace::attach(const Context* owner, Memory memory) {
  if (!spaces().try_emplace(owner, memory).second) {
    throw MpiError(ErrorClass::buffer, "a buffer is attached already; detach it first");
  }
}

BufferedSpace::Memory BufferedSpace::detach(const Context* owner) {
  if (of(owner) == nullptr) throw MpiError(ErrorClass::buffer, "no buffer is attached");
  const auto detached = spaces().extract(owner);
  const BufferedSpace& space = detached.mapped();
  progress::wait_until([&] { return space.blocks_held_ == 0; });
  return space.memory_;
}

BufferedSpace* BufferedSpace::of(const Context* owner) noexcept {
  const auto found = spaces().find(owner);
  return found == spaces().end() ? nullptr : &found->second;
}

BufferedSpace& BufferedSpace::for_send(const Context& context) {
  if (BufferedSpace* own = of(&context)) return *own;
  if (BufferedSpace* shared = of(nullptr)) return *shared;
  throw MpiError(ErrorClass::buffer, "a buffered send needs a buffer; call MPI_Buffer_attach first");
}

void BufferedSpace::require_room(std::size_t size) {
  if (memory_ && size > 0) find_room(size);
}

Request& BufferedSpace::flush(Context* context) {
  Request& request = Request::make(std::make_unique<Flushing>(), context);
  request.activate();
  flushes_.push_back({&request, blocks_made_, blocks_held_});
  complete_flushes();
  return request;
}

// Next fit: messages mostly leave in the order in which they came, so the room after the newest one is free.
std::size_t BufferedSpace::find_room(std::size_t size) {
  const auto first_gap_from = [&](std::size_t offset) -> std::optional<std::size_t> {
    for (auto block = ends_by_offset_.lower_bound(offset); block != ends_by_offset_.end(); ++block) {
      if (block->first - offset >= size) return offset;
      offset = block->second;
    }
    return memory_->size() - offset >= size ? std::optional(offset) : std::nullopt;
  };
  do {
    if (const auto offset = first_gap_from(next_offset_)) return *offset;
    if (const auto offset = first_gap_from(0)) return *offset;
  } while (size <= memory_->size() && progress::poll() > 0);
  throw MpiError(ErrorClass::buffer, "the attached buffer of {} bytes has no room for {} more; it holds {} messages",
                 memory_->size(), size, blocks_held_);
}

void BufferedSpace::complete_flushes() noexcept {
  std::erase_if(flushes_, [](const Flush& flush) {
    if (flush.blocks_left == 0) flush.request->complete();
    return flush.blocks_left == 0;
  });
}

}  // namespace weft::request
