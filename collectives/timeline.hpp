// What one rank did and when, for a trace viewer. All its memory is taken at the start, and what does not fit is only
// counted.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "collectives/group.hpp"

namespace gradgauge {

// A row of the viewer. Its spans nest or follow each other, and one thread at a time adds them.
enum class Track { steps, headers, buckets };

template <>
struct EnumNames<Track> {
  static constexpr std::string_view what = "track";
  static constexpr std::array<std::string_view, 3> names{"steps", "headers", "buckets"};
};

class Timeline {
 public:
  using Label = std::uint32_t;

  struct Span {
    double start = 0;  // in seconds since the ranks met in the constructor
    double end = 0;
    Label label = 0;
    std::int64_t number = 0;  // of the step, iteration or round
  };

  // Collective. Each track holds the first `capacity` spans.
  Timeline(Group& group, Device& device, std::size_t capacity);

  Label label(const std::string& text);          // for set-up: it may allocate
  void pause(bool paused) { paused_ = paused; }  // between rounds

  void add(Track track, Label label, double start, double end, std::int64_t number);              // times of now()
  void add(Track track, Label label, const Event& start, const Event& end, std::int64_t number);  // both reached

  // Around a bucket's work on the exchange stream.
  void begin_bucket(Label label, std::int64_t round);
  void end_bucket();

  void finish();  // waits for the device, after which the spans are complete
  const std::vector<Span>& spans(Track track) const { return rows_.at(static_cast<std::size_t>(track)).spans; }
  const std::vector<std::string>& texts() const { return texts_; }  // by label
  std::int64_t dropped() const;

 private:
  struct Row {
    std::vector<Span> spans;
    std::int64_t dropped = 0;
  };
  struct QueuedBucket {
    std::unique_ptr<Event> start;
    std::unique_ptr<Event> end;
    Label label = 0;
    std::int64_t round = 0;
    double host_start = 0;
  };

  void keep(Track track, const Span& span);
  void read_oldest_bucket();

  const std::size_t capacity_;
  const bool is_host_;
  std::array<Row, EnumNames<Track>::names.size()> rows_;
  std::map<std::string, Label> labels_;
  std::vector<std::string> texts_;
  std::unique_ptr<Event> device_origin_;
  double host_origin_ = 0;
  std::vector<QueuedBucket> queued_;  // a ring; a GPU's buckets are read late, so that the host never holds it up
  std::size_t buckets_ended_ = 0;
  std::size_t buckets_read_ = 0;
  bool paused_ = false;
};

}  // namespace gradgauge
