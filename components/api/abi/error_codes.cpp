#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include <mpi_tables.h>

#include <weft/api/abi/error_handling.hpp>

namespace weft::api {
namespace {

/// A class or a code that the program added. A class is its own class.
struct Added {
  int error_class;
  std::string text;
  std::size_t codes = 0;  // in this class
};

constinit int highest_code = MPI_ERR_LASTCODE;

std::map<int, Added>& added() {
  static Immortal<std::map<int, Added>> codes;
  return *codes;
}

/// This thread's latest error. Plain data, so that it outlives the thread's destructors.
constinit thread_local struct {
  int code;
  std::array<char, MPI_MAX_ERROR_STRING> text;
} latest{};

const Named<int>* find_predefined(int code) noexcept {
  const auto* found = std::ranges::find(error_classes, code, &Named<int>::value);
  return found != std::end(error_classes) ? found : nullptr;
}

Added& find_added(int code, const char* name) {
  const auto found = added().find(code);
  if (found != added().end()) return found->second;
  throw MpiError(ErrorClass::arg, "{} is {}, which {}", name, code,
                 find_predefined(code) != nullptr ? "is predefined, and cannot be changed" : "is no error code");
}

int add(int error_class) {
  added().emplace(highest_code + 1, Added{error_class});
  return ++highest_code;
}

void remove(int code, const char* name) {
  const Added& entry = find_added(code, name);
  if (!entry.text.empty() || entry.codes > 0) {
    throw MpiError(ErrorClass::arg, "{} still has {}; remove that first", name,
                   entry.codes > 0 ? "a code" : "a string");
  }
  if (entry.error_class != code && added().contains(entry.error_class)) --added().at(entry.error_class).codes;
  added().erase(code);
  highest_code = added().empty() ? MPI_ERR_LASTCODE : added().rbegin()->first;
}

}  // namespace

int code_of(ErrorClass error_class) noexcept {
  static constexpr std::pair<ErrorClass, int> codes[] = {
      {ErrorClass::abi, MPI_ERR_ABI},
      {ErrorClass::arg, MPI_ERR_ARG},
      {ErrorClass::base, MPI_ERR_BASE},
      {ErrorClass::buffer, MPI_ERR_BUFFER},
      {ErrorClass::comm, MPI_ERR_COMM},
      {ErrorClass::count, MPI_ERR_COUNT},
      {ErrorClass::dims, MPI_ERR_DIMS},
      {ErrorClass::errhandler, MPI_ERR_ERRHANDLER},
      {ErrorClass::group, MPI_ERR_GROUP},
      {ErrorClass::info, MPI_ERR_INFO},
      {ErrorClass::info_key, MPI_ERR_INFO_KEY},
      {ErrorClass::info_nokey, MPI_ERR_INFO_NOKEY},
      {ErrorClass::info_value, MPI_ERR_INFO_VALUE},
      {ErrorClass::intern, MPI_ERR_INTERN},
      {ErrorClass::keyval, MPI_ERR_KEYVAL},
      {ErrorClass::no_mem, MPI_ERR_NO_MEM},
      {ErrorClass::op, MPI_ERR_OP},
      {ErrorClass::other, MPI_ERR_OTHER},
      {ErrorClass::proc_aborted, MPI_ERR_PROC_ABORTED},
      {ErrorClass::rank, MPI_ERR_RANK},
      {ErrorClass::request, MPI_ERR_REQUEST},
      {ErrorClass::root, MPI_ERR_ROOT},
      {ErrorClass::size, MPI_ERR_SIZE},
      {ErrorClass::tag, MPI_ERR_TAG},
      {ErrorClass::topology, MPI_ERR_TOPOLOGY},
      {ErrorClass::truncate, MPI_ERR_TRUNCATE},
      {ErrorClass::type, MPI_ERR_TYPE},
      {ErrorClass::unsupported_datarep, MPI_ERR_UNSUPPORTED_DATAREP},
      {ErrorClass::unsupported_operation, MPI_ERR_UNSUPPORTED_OPERATION},
      {ErrorClass::value_too_large, MPI_ERR_VALUE_TOO_LARGE},
  };
  const auto* found = std::ranges::find(codes, error_class, &std::pair<ErrorClass, int>::first);
  return found != std::end(codes) ? found->second : MPI_ERR_UNKNOWN;
}

int& last_used_code() noexcept { return highest_code; }

void remember(const Failure& failure) {
  latest.code = failure.code;
  copy_string(failure.text, latest.text.data(), latest.text.size());
}

int error_class(int code) {
  return find_predefined(code) != nullptr ? code : find_added(code, "errorcode").error_class;
}

std::string error_string(int code) {
  if (const auto own = added().find(code); own != added().end()) return own->second.text;
  const Named<int>* predefined = find_predefined(code);
  if (code == latest.code && code != MPI_SUCCESS) {
    return predefined != nullptr ? fmt::format("{}: {}", predefined->name, latest.text.data()) : latest.text.data();
  }
  if (predefined == nullptr) throw MpiError(ErrorClass::arg, "errorcode is {}, which is no error code", code);
  return fmt::format("{}: {}", predefined->name, predefined->meaning);
}

int add_error_class() { return add(highest_code + 1); }

int add_error_code(int error_class) {
  if (find_predefined(error_class) == nullptr) {
    Added& owner = find_added(error_class, "errorclass");
    if (owner.error_class != error_class) throw MpiError(ErrorClass::arg, "errorclass is a code, not a class");
    ++owner.codes;
  }
  return add(error_class);
}

void add_error_string(int code, std::string_view text) {
  if (text.size() >= MPI_MAX_ERROR_STRING) {
    throw MpiError(ErrorClass::arg, "string has {} characters; the most is {}", text.size(), MPI_MAX_ERROR_STRING - 1);
  }
  find_added(code, "errorcode").text = text;
}

void remove_error_class(int error_class) {
  if (find_added(error_class, "errorclass").error_class != error_class) {
    throw MpiError(ErrorClass::arg, "errorclass is a code, not a class");
  }
  remove(error_class, "errorclass");
}

void remove_error_code(int code) {
  if (find_added(code, "errorcode").error_class == code) throw MpiError(ErrorClass::arg, "errorcode is a class");
  remove(code, "errorcode");
}

void remove_error_string(int code) { find_added(code, "errorcode").text.clear(); }

}  // namespace weft::api
