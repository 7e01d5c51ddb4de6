#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <weft/framework/bytes.hpp>

namespace weft::runtime {

/// What a rank says that it is waiting for.
struct Testimony {
  /// Stands for `peer` in the text, so that ranks that differ in nothing else say the same.
  static constexpr std::string_view peer_mark = "\x01";
  static constexpr std::string_view outside = "not in MPI: computing, stopped, or waiting for something else";

  std::string text;
  int peer = -1;
  bool blocked = false;  ///< Whether it can go on only once `peer` acts.
};

/// This process's line to whatever started the job: its place in the job, and a store for exchanging addresses.
/// Calls are serialised by the engine lock. They throw Error if the launcher is gone or refuses.
class Launcher {
 public:
  virtual ~Launcher() = default;

  virtual int rank() const noexcept = 0;
  virtual int size() const noexcept = 0;
  virtual std::optional<int> app_number() = 0;
  virtual std::optional<int> universe_size() = 0;

  /// A number that two ranks share exactly when they are on one host. Valid after the first fence.
  virtual int host_of(int rank) = 0;
  /// How many ranks this host has. Valid from the start; 0 if the launcher does not say.
  virtual int local_size() = 0;
  /// Whether this host's ranks outnumber the cores that their affinities and the cgroup's quota leave them. Valid after
  /// the first fence.
  virtual bool crowded() = 0;

  /// Stores a value of any length, once per key. Other ranks can read it after the next fence.
  virtual void put(std::string_view key, Bytes value) = 0;
  /// What `rank` stored under `key` before the last fence. May be called while another fence is open.
  virtual std::vector<std::byte> get(int rank, std::string_view key) = 0;

  /// Enters a barrier of the whole job without waiting for it.
  virtual void begin_fence() = 0;
  /// Whether every rank has entered. Never blocks.
  virtual bool fence_passed() = 0;
  /// Turns readable when fence_passed() may have changed; -1 if a fence never has to wait. A get() can consume that
  /// news, so ask fence_passed() last thing before sleeping.
  virtual int descriptor() const noexcept = 0;

  /// Whether the launcher is sure to notice a rank's death, and to end the job and say why.
  virtual bool ends_job_with_a_rank() const noexcept { return false; }
  /// Invites the launcher to ask what this rank is waiting for. Returns false if it is of a kind that never does.
  virtual bool invite_questions() { return false; }
  /// Whether a question awaits its answer. Never blocks. One that comes makes descriptor() readable.
  virtual bool is_asked() { return false; }
  virtual void answer(const Testimony& /*testimony*/) {}

  /// Tells the launcher that this rank is ending cleanly.
  virtual void finalize() = 0;
  /// Flushes the standard streams and ends the whole job.
  [[noreturn]] virtual void abort(int exit_code) noexcept = 0;
};

/// The exit status that stands for an abort's code: its low byte, but never success by accident.
constexpr int exit_status_for(int exit_code) noexcept {
  const int status = exit_code & 0xff;
  return status == 0 && exit_code != 0 ? 1 : status;
}

/// Finds out from the environment how this process was started: PMI-1, PMIx, or alone as a job of one rank.
/// Also raises the soft limit on open files. Until finalize(), the process is killed if its launcher dies.
std::unique_ptr<Launcher> connect_to_launcher();

}  // namespace weft::runtime
