#pragma once

#include <memory>

#include <weft/context/context.hpp>
#include <weft/runtime/launcher.hpp>

namespace weft {
class Catalog;
}

namespace weft::pml {

/// The message layer of a running job: the transports, and the PML selected over them. Used under the engine lock.
class Layer {
 public:
  /// Opens the plugins and exchanges addresses, which is the job's first fence. Collective over the job.
  Layer(const Catalog& catalog, runtime::Launcher& launcher);
  ~Layer();

  /// Finishes every send and waits for all other ranks to do the same. Collective over the job.
  /// Throws if a member of `world` is lost and the others cannot be waited for, and then does so on every later call.
  void close(const Context& world);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace weft::pml
