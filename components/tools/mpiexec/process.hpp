// Starting ranks so that neither they nor anything that they start can outlive mpiexec.
#pragma once

#include <csignal>
#include <vector>

#include <sys/resource.h>

#include <weft/framework/descriptor.hpp>
#include <weft/runtime/resources.hpp>

#include "options.hpp"

namespace weft::tool {

struct Channel {
  Descriptor reader;
  Descriptor writer;
};

Channel open_pipe();

/// All that sets one rank's process apart.
struct RankPlan {
  const Program& program;
  Variables variables;
  const runtime::CpuSet* cpus;  ///< Null leaves it unbound.
  bool substitute;
  bool reads_input;
  Descriptor output;
  Descriptor errors;
  Descriptor pmi;
};

/// A rank's process, which leads a process group of its own.
struct Process {
  pid_t pid;
  /// When this closes, as it does however mpiexec ends, the kernel kills the group.
  Descriptor lifeline;
};

/// Makes this process fit to be the ranks' parent, and hands them the signal mask and limits that it started with.
class Parent {
 public:
  /// Throws Error if the limit on open files is too low for that many ranks.
  explicit Parent(std::size_t ranks);
  ~Parent() { kill_descendants(); }
  Parent(const Parent&) = delete;
  Parent& operator=(const Parent&) = delete;

  /// A failure after the fork is reported over the rank's PMI socket.
  Process start(const RankPlan& plan) const;

  /// Readable when next_signal() has one.
  int descriptor() const noexcept { return signals_.get(); }
  /// A signal that was sent to this process, or 0.
  int next_signal() const noexcept;
  /// Lets signals have their usual effect again.
  void release_signals() const noexcept;

  /// Kills and reaps all that the ranks left behind, in whatever group or session.
  void kill_descendants() const;

 private:
  [[noreturn]] void become_rank(const RankPlan& plan, int lifeline) const noexcept;

  pid_t pid_ = ::getpid();
  std::vector<pid_t> strangers_;  // children from before this process became mpiexec, such as a shell's `>(tee log)`
  sigset_t usual_mask_{};
  rlimit usual_files_{};
  Descriptor signals_;
};

}  // namespace weft::tool
