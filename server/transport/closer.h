#pragma once

#include <memory>

#include "proto/model/descriptor.h"

namespace arrayd::transport {

// Closes what a peer has had a hand in, on threads that nothing waits for. Closing can take as long
// as the peer likes: a socket may linger, or carry one that does, and a file may be served by FUSE.
class Closer {
 public:
  Closer();

  void Close(model::Descriptor descriptor);
  // Whether so many are waiting that no more should be taken in for now.
  bool full() const;

 private:
  struct State;

  static void Work(State& state);

  const std::shared_ptr<State> state_;
};

}  // namespace arrayd::transport
