#include <algorithm>
#include <memory>
#include <utility>

#include <weft/api/calls/attributes.hpp>
#include <weft/api/calls/datatypes.hpp>
#include <weft/datatype/builder.hpp>
#include <weft/datatype/signature.hpp>

namespace weft::api {
namespace {

using datatype::Combiner;
using datatype::Recipe;

/// Writes down a constructor's arguments, in their order, and then makes the type.
class Recorder {
 public:
  Recorder(Combiner combiner, Form form) : form_(form) { recipe_->combiner = combiner; }

  Recorder& integers(std::span<const int> values) { return append(recipe_->integers, values); }
  Recorder& counts(Numbers values) {
    return form_ == Form::large ? append(recipe_->large_counts, values) : append(recipe_->integers, values);
  }
  Recorder& offsets(Unit unit, Numbers values) {
    return form_ == Form::plain && unit == Unit::bytes ? append(recipe_->addresses, values) : counts(values);
  }
  Recorder& integer(std::int64_t value) {
    recipe_->integers.push_back(static_cast<int>(value));
    return *this;
  }
  Recorder& count(std::int64_t value) { return form_ == Form::large ? counts({&value, 1}) : integer(value); }
  Recorder& offset(Unit unit, std::int64_t value) {
    return unit == Unit::bytes ? offsets(unit, {&value, 1}) : count(value);
  }
  Recorder& types(std::span<Datatype* const> types) { return append(recipe_->types, types); }
  Recorder& type(const Datatype& type) {
    recipe_->types.emplace_back(&type);
    return *this;
  }

  Ref<Datatype> make(datatype::TypeMap map) {
    return make_ref<Datatype>(std::make_shared<const datatype::TypeMap>(std::move(map)), std::move(recipe_));
  }

 private:
  template <class List, class Values>
  Recorder& append(List& list, Values values) {
    list.resize(list.size() + values.size());
    std::ranges::copy(values, list.data() + (list.size() - values.size()));
    return *this;
  }

  std::shared_ptr<Recipe> recipe_ = std::make_shared<Recipe>();
  Form form_;
};

std::ptrdiff_t size_of(Unit unit, const Datatype& old) noexcept { return unit == Unit::bytes ? 1 : old.extent(); }

}  // namespace

Ref<Datatype> contiguous_type(Form form, std::int64_t count, const Datatype& old) {
  return Recorder(Combiner::contiguous, form).count(count).type(old).make(datatype::contiguous(count, old));
}

Ref<Datatype> vector_type(Form form, Unit unit, std::int64_t count, std::int64_t length, std::int64_t stride,
                          const Datatype& old) {
  Recorder recorder(unit == Unit::bytes ? Combiner::hvector : Combiner::vector, form);
  recorder.count(count).count(length).offset(unit, stride).type(old);
  return recorder.make(datatype::vector(count, length, stride, size_of(unit, old), old));
}

Ref<Datatype> indexed_type(Form form, Unit unit, Numbers lengths, Numbers displacements, const Datatype& old) {
  Recorder recorder(unit == Unit::bytes ? Combiner::hindexed : Combiner::indexed, form);
  recorder.count(std::ssize(lengths)).counts(lengths).offsets(unit, displacements).type(old);
  return recorder.make(datatype::indexed(lengths, displacements, size_of(unit, old), old));
}

Ref<Datatype> indexed_block_type(Form form, Unit unit, std::int64_t length, Numbers displacements,
                                 const Datatype& old) {
  Recorder recorder(unit == Unit::bytes ? Combiner::hindexed_block : Combiner::indexed_block, form);
  recorder.count(std::ssize(displacements)).count(length).offsets(unit, displacements).type(old);
  return recorder.make(datatype::indexed({&length, 1}, displacements, size_of(unit, old), old));
}

Ref<Datatype> struct_type(Form form, Numbers lengths, Numbers displacements, std::span<Datatype* const> types) {
  Recorder recorder(Combiner::struct_, form);
  recorder.count(std::ssize(lengths)).counts(lengths).offsets(Unit::bytes, displacements).types(types);
  return recorder.make(datatype::structure(lengths, displacements, types));
}

Ref<Datatype> subarray_type(Form form, Numbers sizes, Numbers subsizes, Numbers starts, ArrayOrder order,
                            const Datatype& old) {
  Recorder recorder(Combiner::subarray, form);
  recorder.integer(std::ssize(sizes)).counts(sizes).counts(subsizes).counts(starts).integer(order.constant).type(old);
  return recorder.make(datatype::subarray(sizes, subsizes, starts, order.order, old));
}

Ref<Datatype> darray_type(Form form, int processes, int rank, const Grid& grid,
                          std::span<const datatype::Dealing> dealings, ArrayOrder order, const Datatype& old) {
  Recorder recorder(Combiner::darray, form);
  recorder.integer(processes).integer(rank).integer(std::ssize(grid.sizes)).counts(grid.sizes);
  recorder.integers(grid.distributions)
      .integers(grid.blocks)
      .integers(grid.processes)
      .integer(order.constant)
      .type(old);
  return recorder.make(datatype::darray(processes, rank, dealings, order.order, old));
}

Ref<Datatype> resized_type(Form form, const Datatype& old, std::int64_t lower_bound, std::int64_t extent) {
  Recorder recorder(Combiner::resized, form);
  recorder.offset(Unit::bytes, lower_bound).offset(Unit::bytes, extent).type(old);
  return recorder.make(datatype::resized(old, lower_bound, extent));
}

void type_dup(const Datatype& old, Ref<Datatype>& copy) {
  copy = old.copy({.combiner = Combiner::dup, .types = {&old}});
  copy_attributes(old, *copy);
}

void type_free(const Datatype& type) {
  if (type.permanent()) throw MpiError(ErrorClass::type, "a predefined datatype cannot be freed");
  erase_attributes(type);
}

const Recipe& plain_recipe(const Datatype& type) {
  if (type.recipe().large_counts.empty()) return type.recipe();
  throw MpiError(ErrorClass::type, "the datatype was made with large counts, so only this call's _c form describes it");
}

void require_room(const void* array, std::int64_t room, std::size_t needed, const char* name) {
  if (std::cmp_less(room, needed))
    throw MpiError(ErrorClass::arg, "{} has room for {} of {} values", name, room, needed);
  if (array == nullptr && needed != 0) throw_null_pointer(name);
}

void get_elements(const request::Status& status, const Datatype& type, std::int64_t& count) noexcept {
  count = elements_in(type, static_cast<std::ptrdiff_t>(status.bytes)).value_or(undefined);
}

void status_set_elements(request::Status& status, const Datatype& type, std::int64_t count) {
  status.bytes = static_cast<std::size_t>(bytes_of_elements(type, count));
}

void PackedBuffer::refuse(std::int64_t length) const {
  if (has_room(length)) throw MpiError(ErrorClass::buffer, "the packed buffer is a null pointer");
  throw MpiError(ErrorClass::truncate,
                 "the data needs {} bytes from position {} on, and the packed buffer has {} in all", length, position,
                 size);
}

std::string_view require_external32(std::string_view representation) {
  if (representation == "external32") return representation;
  throw MpiError(ErrorClass::unsupported_datarep, "the data representation must be external32, not \"{}\"",
                 representation);
}

std::int64_t packed_size(std::int64_t count, const Datatype& type) {
  return datatype::checked_product(count, type.map().shape.size);
}

std::int64_t external_size(std::int64_t count, const Datatype& type) {
  return datatype::checked_product(count, type.map().shape.external_size);
}

void pack_external_into(const Buffer& data, PackedBuffer packed) {
  pack_external(data, packed.take(external_size(static_cast<std::int64_t>(data.count), *data.type)).data());
}

void unpack_external_from(PackedBuffer packed, const Buffer& data) {
  unpack_external(data, packed.take(external_size(static_cast<std::int64_t>(data.count), *data.type)).data());
}

}  // namespace weft::api
