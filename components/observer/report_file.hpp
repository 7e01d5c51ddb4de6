#pragma once

#include <cstdio>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <weft/framework/error.hpp>
#include <weft/framework/log.hpp>

namespace weft::observer {

/// Where rank 0 writes a report. It is opened at the start, so that a bad name is refused before the job has run.
class ReportFile {
 public:
  explicit ReportFile(std::string path) : path_(std::move(path)), file_(std::fopen(path_.c_str(), "we")) {
    if (file_ == nullptr) throw_system_error(fmt::format("write {}", path_));
  }

  void write(std::string_view text) noexcept { std::fwrite(text.data(), 1, text.size(), file_.get()); }

  /// Tells the user where `what` is. A full disk costs the report, but not the job.
  void close(std::string_view what) {
    const bool failed = std::ferror(file_.get()) != 0;
    if (std::fclose(file_.release()) != 0 || failed)
      return log::error("{} in {} is cut short: a write failed", what, path_);
    fmt::print(stderr, "weft: {} is in {}\n", what, path_);
  }

 private:
  struct Close {
    void operator()(std::FILE* file) const noexcept { std::fclose(file); }
  };

  std::string path_;
  std::unique_ptr<std::FILE, Close> file_;
};

}  // namespace weft::observer
