#pragma once

#include <csignal>
#include <functional>
#include <string>
#include <string_view>

#include <weft/framework/descriptor.hpp>

#include "substitution.hpp"

namespace weft::tool {

/// Runs one command at a time. While it exists, SIGINT and SIGTERM end that command and not this process.
class Runner {
 public:
  /// Is given each line, cut to 4 KiB. For the error stream, says whether the line was expected, and so is no part of
  /// the reason for a failure.
  using Reader = std::function<bool(std::string_view line)>;

  struct Outcome {
    double seconds = 0;
    std::string failure;  ///< Empty if it ended with status 0.
  };

  Runner();
  ~Runner();
  Runner(const Runner&) = delete;
  Runner& operator=(const Runner&) = delete;

  Outcome run(const CommandLine& command, double time_limit, const Reader& output = {}, const Reader& errors = {});
  bool interrupted();

 private:
  sigset_t usual_mask_{};
  Descriptor signals_;
  bool interrupted_ = false;
};

}  // namespace weft::tool
