#include <algorithm>
#include <array>
#include <utility>

#include <weft/core/ranks.hpp>
#include <weft/datatype/convertor.hpp>
#include <weft/datatype/description.hpp>
#include <weft/datatype/signature.hpp>

namespace weft::datatype {
namespace {

using Measure = std::ptrdiff_t Shape::*;

/// A map whose signature, repeated, is that of `map`.
const TypeMap& period_of(const TypeMap& map) noexcept {
  return map.shape.basis ? map_of(predefined(*map.shape.basis)) : map;
}

/// Takes a prefix of an array of `map`, `amount` long by one measure, and gives its length by another.
/// That is `undefined` if it ends inside a basic element.
std::ptrdiff_t remeasure(const TypeMap* map, std::ptrdiff_t amount, Measure from, Measure to) noexcept {
  if (amount == 0 || map->shape.size == 0) return 0;
  std::ptrdiff_t result = 0;
  for (;;) {
    result += amount / map->shape.*from * map->shape.*to;
    amount %= map->shape.*from;
    if (amount == 0) return result;
    if (const TypeMap* period = &period_of(*map); std::exchange(map, period) != period) continue;
    if (map->signature.empty()) return undefined;
    for (const auto& [type, count] : map->signature) {  // down into the member in which the prefix ends
      map = &map_of(*type);
      if (amount < count * map->shape.*from) break;
      amount -= count * map->shape.*from;
      result += count * map->shape.*to;
    }
  }
}

/// External32 is big-endian. It has a long double as an IEEE quadruple, and only the low bytes of a long or wchar_t.
void encode(const Traits& type, std::byte* native, std::byte* external) noexcept {
  if (type.scalar == Scalar::f_long) store(native, static_cast<Quadruple>(load<long double>(native)));
  std::reverse_copy(native, native + type.external_width, external);
}

void decode(const Traits& type, const std::byte* external, std::byte* native) noexcept {
  std::reverse_copy(external, external + type.external_width, native);
  const bool negative = type.scalar == Scalar::i64 && load<std::int8_t>(external) < 0;
  std::fill(native + type.external_width, native + width_of(type.scalar), negative ? std::byte{0xff} : std::byte{0});
  if (type.scalar == Scalar::f_long) store(native, static_cast<long double>(load<Quadruple>(native)));
}

/// Walks a buffer's signature, converting one stretch of like scalars at a time.
class ExternalConvertor {
 public:
  ExternalConvertor(Direction direction, const Buffer& buffer, std::byte* external) noexcept
      : direction_(direction), buffer_(buffer), external_(external) {}

  void walk(const TypeMap& map, std::size_t count) noexcept {
    if (map.shape.size == 0) return;
    const std::size_t size = count * static_cast<std::size_t>(map.shape.size);
    const TypeMap& period = period_of(map);
    if (period.shape.basis && period.signature.empty()) return convert_scalars(traits(*period.shape.basis), size);
    for (const std::size_t end = offset_ + size; offset_ < end;) {
      for (const Member& member : period.signature) walk(map_of(*member.type), static_cast<std::size_t>(member.count));
    }
  }

 private:
  void convert_scalars(const Traits& type, std::size_t size) noexcept {
    const std::size_t width = width_of(type.scalar);
    for (const std::size_t end = offset_ + size; offset_ < end;) {
      const WritableBytes piece{staging_.data(), std::min(staging_.size(), end - offset_)};
      if (direction_ == Direction::pack) pack(buffer_, offset_, piece);
      for (std::size_t at = 0; at < piece.size(); at += width, external_ += type.external_width) {
        direction_ == Direction::pack ? encode(type, &piece[at], external_) : decode(type, external_, &piece[at]);
      }
      if (direction_ == Direction::unpack) unpack(buffer_, offset_, piece);
      offset_ += piece.size();
    }
  }

  Direction direction_;
  Buffer buffer_;
  std::byte* external_;
  std::size_t offset_ = 0;
  std::array<std::byte, 4_KiB> staging_;
};

}  // namespace

std::ptrdiff_t elements_in(const Datatype& type, std::ptrdiff_t bytes) noexcept {
  return remeasure(&map_of(type), bytes, &Shape::size, &Shape::elements);
}

std::ptrdiff_t bytes_of_elements(const Datatype& type, std::ptrdiff_t elements) {
  const Shape& shape = map_of(type).shape;
  if (shape.elements == 0) return 0;
  const auto rest = remeasure(&map_of(type), elements % shape.elements, &Shape::elements, &Shape::size);
  return checked_sum(checked_product(elements / shape.elements, shape.size), rest);
}

void pack_external(const Buffer& buffer, std::byte* out) noexcept {
  ExternalConvertor(Direction::pack, buffer, out).walk(map_of(*buffer.type), buffer.count);
}

void unpack_external(const Buffer& buffer, const std::byte* in) noexcept {
  ExternalConvertor(Direction::unpack, buffer, const_cast<std::byte*>(in)).walk(map_of(*buffer.type), buffer.count);
}

}  // namespace weft::datatype
