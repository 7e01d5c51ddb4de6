// The attributes of datatypes. Few have any, so they are kept in a table on the side.
#pragma once

#include <weft/communicator/attributes.hpp>
#include <weft/datatype/datatype.hpp>

namespace weft::api {

Attributes& attributes_of(const datatype::Datatype& type);

/// For MPI_Type_dup.
void copy_attributes(const datatype::Datatype& from, const datatype::Datatype& to);
/// For MPI_Type_free.
void erase_attributes(const datatype::Datatype& type);

}  // namespace weft::api
