#include "collectives/timeline.hpp"

#include "core/clock.hpp"

namespace gradgauge {

Timeline::Timeline(Group& group, Device& device, std::size_t capacity)
    : capacity_(capacity),
      is_host_(device.info().is_host),
      device_origin_(device.make_event()),
      queued_(is_host_ ? 1 : 1024) {
  for (Row& row : rows_) row.spans.reserve(capacity);
  for (QueuedBucket& bucket : queued_) bucket = {device.make_event(), device.make_event()};
  device.synchronize(Stream::compute);
  group.barrier();
  for (int attempt = 0; attempt < 2; ++attempt) {  // the first is slow, which would set the two clocks apart
    device_origin_->record(Stream::compute);
    device_origin_->synchronize();
    host_origin_ = now();
  }
}

Timeline::Label Timeline::label(const std::string& text) {
  const auto [entry, is_new] = labels_.emplace(text, static_cast<Label>(texts_.size()));
  if (is_new) texts_.push_back(text);
  return entry->second;
}

void Timeline::add(Track track, Label label, double start, double end, std::int64_t number) {
  if (!paused_) keep(track, {start - host_origin_, end - host_origin_, label, number});
}

void Timeline::add(Track track, Label label, const Event& start, const Event& end, std::int64_t number) {
  if (!paused_) keep(track, {start.seconds_since(*device_origin_), end.seconds_since(*device_origin_), label, number});
}

void Timeline::begin_bucket(Label label, std::int64_t round) {
  if (paused_) return;
  if (buckets_ended_ - buckets_read_ == queued_.size()) read_oldest_bucket();
  QueuedBucket& bucket = queued_[buckets_ended_ % queued_.size()];
  bucket.label = label;
  bucket.round = round;
  if (is_host_) {
    bucket.host_start = now();
  } else {
    bucket.start->record(Stream::exchange);
  }
}

void Timeline::end_bucket() {
  if (paused_) return;
  if (is_host_) return add(Track::buckets, queued_[0].label, queued_[0].host_start, now(), queued_[0].round);
  queued_[buckets_ended_++ % queued_.size()].end->record(Stream::exchange);
}

void Timeline::finish() {
  while (buckets_read_ < buckets_ended_) read_oldest_bucket();
}

std::int64_t Timeline::dropped() const {
  std::int64_t count = 0;
  for (const Row& row : rows_) count += row.dropped;
  return count;
}

void Timeline::keep(Track track, const Span& span) {
  Row& row = rows_.at(static_cast<std::size_t>(track));
  if (row.spans.size() < capacity_) {
    row.spans.push_back(span);
  } else {
    ++row.dropped;
  }
}

// A GPU gives times as floats, so the length is not taken from two readings that are far from the origin.
void Timeline::read_oldest_bucket() {
  const QueuedBucket& bucket = queued_[buckets_read_++ % queued_.size()];
  bucket.end->synchronize();
  const double start = bucket.start->seconds_since(*device_origin_);
  keep(Track::buckets, {start, start + bucket.end->seconds_since(*bucket.start), bucket.label, bucket.round});
}

}  // namespace gradgauge
