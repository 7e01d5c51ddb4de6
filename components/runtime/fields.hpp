// Lists of byte strings in the launcher's store, where each round trip counts.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <weft/framework/error.hpp>
#include <weft/runtime/launcher.hpp>

namespace weft::runtime {

inline void put_fields(Launcher& launcher, std::string_view key, const std::vector<std::string>& fields) {
  std::string value;
  for (const std::string& field : fields) {
    const auto size = static_cast<std::uint32_t>(field.size());
    value.append(reinterpret_cast<const char*>(&size), sizeof size).append(field);
  }
  launcher.put(key, std::as_bytes(std::span(value)));
}

inline std::vector<std::string> get_fields(Launcher& launcher, int rank, std::string_view key) {
  const std::vector<std::byte> value = launcher.get(rank, key);
  std::vector<std::string> fields;
  for (Bytes rest = value; !rest.empty(); rest = rest.subspan(sizeof(std::uint32_t) + fields.back().size())) {
    if (rest.size() < sizeof(std::uint32_t) || load<std::uint32_t>(rest.data()) > rest.size() - sizeof(std::uint32_t)) {
      throw Error("what rank {} published as '{}' is cut short; does it run another version of Weft?", rank, key);
    }
    fields.emplace_back(reinterpret_cast<const char*>(rest.data()) + sizeof(std::uint32_t),
                        load<std::uint32_t>(rest.data()));
  }
  return fields;
}

}  // namespace weft::runtime
