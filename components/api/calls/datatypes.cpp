#include <utility>

#include <weft/api/calls/attributes.hpp>
#include <weft/api/calls/datatypes.hpp>

namespace weft::api {
namespace {

using datatype::Combiner;

/// Writes down a constructor's arguments, in their order, and then makes the type.
class Recorder {
 public:
  Recorder(Combiner combiner, Form form, datatype::TypeMap&& map)
      : description_(make_ref<datatype::Description>(std::move(map), combiner)),
        recipe_(description_->recipe),
        form_(form) {}

  Recorder& integers(Numbers values) { return append(recipe_.integers, values); }
  Recorder& counts(Numbers values) {
    return form_ == Form::large ? append(recipe_.large_counts, values) : integers(values);
  }
  Recorder& offsets(Unit unit, Numbers values) {
    return form_ == Form::plain && unit == Unit::bytes ? append(recipe_.addresses, values) : counts(values);
  }
  Recorder& integer(std::int64_t value) {
    recipe_.integers.push_back(static_cast<int>(value));
    return *this;
  }
  Recorder& count(std::int64_t value) { return form_ == Form::large ? counts({&value, 1}) : integer(value); }
  Recorder& offset(Unit unit, std::int64_t value) {
    return unit == Unit::bytes ? offsets(unit, {&value, 1}) : count(value);
  }
  Recorder& type(const Datatype& type) {
    recipe_.types.emplace_back(&type);
    return *this;
  }
  /// Saves moving the first of two long arrays to make room for the second.
  Recorder& expect(std::size_t counts) {
    form_ == Form::large ? recipe_.large_counts.reserve(counts) : recipe_.integers.reserve(counts);
    return *this;
  }

  Ref<Datatype> make() { return make_ref<Datatype>(std::move(description_)); }

 private:
  /// Each array goes to the list of its own width.
  template <class List>
  Recorder& append(List& list, Numbers values) {
    const Bytes bytes = values.bytes();
    copy_bytes(reinterpret_cast<std::byte*>(datatype::extend(list, values.size())), bytes.data(), bytes.size());
    return *this;
  }

  Ref<datatype::Description> description_;
  datatype::Recipe& recipe_;
  Form form_;
};

std::ptrdiff_t size_of(Unit unit, const Datatype& old) noexcept { return unit == Unit::bytes ? 1 : old.extent(); }

}  // namespace

void throw_negative_count(Numbers counts, std::size_t index, const char* name) {
  throw_negative(ErrorClass::count, counts[index], fmt::format("{}[{}]", name, index).c_str());
}

Ref<Datatype> contiguous_type(Form form, std::int64_t count, const Datatype& old) {
  return Recorder(Combiner::contiguous, form, datatype::contiguous(count, old)).count(count).type(old).make();
}

Ref<Datatype> vector_type(Form form, Unit unit, std::int64_t count, std::int64_t length, std::int64_t stride,
                          const Datatype& old) {
  Recorder recorder(unit == Unit::bytes ? Combiner::hvector : Combiner::vector, form,
                    datatype::vector(count, length, stride, size_of(unit, old), old));
  return recorder.count(count).count(length).offset(unit, stride).type(old).make();
}

Ref<Datatype> indexed_type(Form form, Unit unit, Numbers lengths, Numbers displacements, const Datatype& old) {
  Recorder recorder(unit == Unit::bytes ? Combiner::hindexed : Combiner::indexed, form,
                    datatype::indexed({lengths, displacements, size_of(unit, old)}, old));
  if (form == Form::large || unit == Unit::elements) recorder.expect(1 + 2 * lengths.size());
  return recorder.count(std::ssize(lengths)).counts(lengths).offsets(unit, displacements).type(old).make();
}

Ref<Datatype> indexed_block_type(Form form, Unit unit, std::int64_t length, Numbers displacements,
                                 const Datatype& old) {
  Recorder recorder(unit == Unit::bytes ? Combiner::hindexed_block : Combiner::indexed_block, form,
                    datatype::indexed({{&length, 1}, displacements, size_of(unit, old)}, old));
  return recorder.count(std::ssize(displacements)).count(length).offsets(unit, displacements).type(old).make();
}

Ref<Datatype> struct_type(Form form, Numbers lengths, Numbers displacements, std::span<Datatype* const> types) {
  Recorder recorder(Combiner::struct_, form, datatype::structure(lengths, displacements, types));
  recorder.count(std::ssize(lengths)).counts(lengths).offsets(Unit::bytes, displacements);
  for (const Datatype* type : types) recorder.type(*type);
  return recorder.make();
}

Ref<Datatype> subarray_type(Form form, Numbers sizes, Numbers subsizes, Numbers starts, ArrayOrder order,
                            const Datatype& old) {
  Recorder recorder(Combiner::subarray, form, datatype::subarray(sizes, subsizes, starts, order.order, old));
  recorder.integer(std::ssize(sizes)).counts(sizes).counts(subsizes).counts(starts);
  return recorder.integer(order.constant).type(old).make();
}

Ref<Datatype> darray_type(Form form, int processes, int rank, const Grid& grid,
                          std::span<const datatype::Dealing> dealings, ArrayOrder order, const Datatype& old) {
  Recorder recorder(Combiner::darray, form, datatype::darray(processes, rank, dealings, order.order, old));
  recorder.integer(processes).integer(rank).integer(std::ssize(grid.sizes)).counts(grid.sizes);
  recorder.integers(grid.distributions).integers(grid.blocks).integers(grid.processes);
  return recorder.integer(order.constant).type(old).make();
}

Ref<Datatype> resized_type(Form form, const Datatype& old, std::int64_t lower_bound, std::int64_t extent) {
  Recorder recorder(Combiner::resized, form, datatype::resized(old, lower_bound, extent));
  return recorder.offset(Unit::bytes, lower_bound).offset(Unit::bytes, extent).type(old).make();
}

void type_dup(const Datatype& old, Ref<Datatype>& copy) {
  copy = Recorder(Combiner::dup, Form::plain, datatype::duplicate(old)).type(old).make();
  if (old.committed()) copy->commit();
  copy_attributes(old, *copy);
}

void type_free(const Datatype& type) {
  if (is_permanent(type)) throw MpiError(ErrorClass::type, "a predefined datatype cannot be freed");
  erase_attributes(type);
}

void throw_large_counts() {
  throw MpiError(ErrorClass::type, "the datatype was made with large counts, so only this call's _c form describes it");
}

void require_room(const void* array, std::int64_t room, std::size_t needed, const char* name) {
  if (std::cmp_less(room, needed))
    throw MpiError(ErrorClass::arg, "{} has room for {} of {} values", name, room, needed);
  if (array == nullptr && needed != 0) throw_null_pointer(name);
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

std::int64_t external_size(std::int64_t count, const Datatype& type) {
  return datatype::checked_product(count, map_of(type).shape.external_size);
}

void pack_external_into(const Buffer& data, PackedBuffer packed) {
  pack_external(data, packed.take(external_size(static_cast<std::int64_t>(data.count), *data.type)).data());
}

void unpack_external_from(PackedBuffer packed, const Buffer& data) {
  unpack_external(data, packed.take(external_size(static_cast<std::int64_t>(data.count), *data.type)).data());
}

}  // namespace weft::api
