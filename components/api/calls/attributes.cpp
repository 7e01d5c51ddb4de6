#include <map>

#include <weft/api/calls/attributes.hpp>

namespace weft::api {
namespace {

Immortal<std::map<ObjectId, Attributes>> by_datatype;

}  // namespace

Attributes& attributes_of(const datatype::Datatype& type) {
  return by_datatype->try_emplace(type.id(), type.id()).first->second;
}

void copy_attributes(const datatype::Datatype& from, const datatype::Datatype& to) {
  if (by_datatype->contains(from.id())) attributes_of(from).copy_to(attributes_of(to));
}

void erase_attributes(const datatype::Datatype& type) {
  if (!by_datatype->contains(type.id())) return;
  attributes_of(type).clear();
  by_datatype->erase(type.id());
}

}  // namespace weft::api
