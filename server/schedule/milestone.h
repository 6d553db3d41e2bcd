#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <utility>

#include "proto/model/error.h"
#include "server/schedule/notifier.h"

namespace arrayd::schedule {

// A point in the work of a client's stream: an event on each place that the stream has used.
class Milestone {
 public:
  using EventPtr = std::shared_ptr<const kernels::Event>;

  // `opened` is when the stream first came to the place.
  void Add(int place, EventPtr event, EventPtr opened) {
    points_.push_back({place, std::move(event), std::move(opened)});
  }

  Events events() const {
    Events events;
    for (const Point& point : points_) events.push_back(point.event);
    return events;
  }

  // The longest time on any device, as no clock spans two. Both are timed, and have happened.
  absl::StatusOr<std::chrono::nanoseconds> Since(const Milestone& start) const {
    std::chrono::nanoseconds longest{0};
    for (const Point& end : points_) {
      const auto* begin = std::ranges::find(start.points_, end.place, &Point::place);
      const EventPtr& from = begin != start.points_.end() ? begin->event : end.opened;
      ARRAYD_ASSIGN_OR_RETURN(const std::chrono::nanoseconds time, end.event->Since(*from));
      if (std::chrono::abs(time) > std::chrono::abs(longest)) longest = time;
    }
    return longest;
  }

 private:
  struct Point {
    int place = 0;
    EventPtr event;
    EventPtr opened;
  };

  absl::InlinedVector<Point, 2> points_;
};

}  // namespace arrayd::schedule
