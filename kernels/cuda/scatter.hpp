// ClickMath::scatter, for click_math.cu. Sorted by id, a feature's entries form one run for each table row. A popular
// id's run can be half the batch, so the work is cut into pieces of equal length and not into runs. The first kernel
// sums each piece's runs, the second adds up each bundle of pieces that lies within one run, and the third joins the
// runs that cross pieces. An index is one column of one piece or bundle.
#pragma once

#include "kernels/click_math.hpp"
#include "kernels/cuda/floats.hpp"

namespace gradgauge::cuda {

struct SortedPieces {
  static constexpr std::size_t length = 32;  // entries in a piece
  static constexpr std::size_t bundle = 32;  // pieces

  static std::size_t index_count(const Lookup& lookup) {
    return divide_up(lookup.samples * lookup.slots, length) * lookup.width;
  }
  static std::size_t bundle_index_count(const Lookup& lookup) {
    return divide_up(lookup.samples * lookup.slots, length) / bundle * lookup.width;
  }

  Lookup lookup;
  float* dtable;
  float* heads;  // by index: the sum of the piece's first run, if that began in an earlier piece
  float* tails;  // by index: the sum of its last run, if that begins in it and goes on

  GRADGAUGE_PORTABLE std::size_t entries() const { return lookup.samples * lookup.slots; }
  GRADGAUGE_PORTABLE std::int32_t id(std::size_t place) const { return lookup.ids[lookup.order[place]]; }
  GRADGAUGE_PORTABLE bool has(std::size_t place, std::int32_t wanted) const {
    return place < entries() && id(place) == wanted;
  }
  GRADGAUGE_PORTABLE void finish(std::int32_t row, std::size_t column, float sum) const {
    dtable[static_cast<std::size_t>(row) * lookup.width + column] = rounded(sum, lookup.precision);
  }
};

struct SumPieces {
  SortedPieces pieces;
  const float* dy;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const Lookup& lookup = pieces.lookup;
    const std::size_t column = index % lookup.width;
    const std::size_t first = index / lookup.width * SortedPieces::length;
    const std::size_t end = first + SortedPieces::length;
    for (std::size_t place = first; place < end && place < pieces.entries();) {
      const std::int32_t id = pieces.id(place);
      const bool began_earlier = place == first && first > 0 && pieces.has(first - 1, id);
      float sum = 0;
      for (; place < end && pieces.has(place, id); ++place) {
        const std::size_t sample = lookup.order[place] / lookup.slots;
        if (id >= 0) sum += lookup.share(sample) * dy[sample * lookup.stride + column];
      }
      if (id < 0) continue;
      if (began_earlier) {
        pieces.heads[index] = sum;
      } else if (pieces.has(place, id)) {
        pieces.tails[index] = sum;
      } else {
        pieces.finish(id, column, sum);
      }
    }
  }
};

// Where all of a bundle's pieces begin with one run from before it, its first head becomes the sum of its heads.
struct FoldBundles {
  SortedPieces pieces;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const std::size_t width = pieces.lookup.width;
    const std::size_t piece = index / width * SortedPieces::bundle;
    if (piece == 0) return;
    const std::int32_t id = pieces.id(piece * SortedPieces::length - 1);
    if (id < 0 || !pieces.has((piece + SortedPieces::bundle - 1) * SortedPieces::length, id)) return;
    float* heads = pieces.heads + piece * width + index % width;
    float sum = 0;
    for (std::size_t i = 0; i < SortedPieces::bundle; ++i) sum += heads[i * width];
    heads[0] = sum;
  }
};

struct JoinPieces {
  SortedPieces pieces;

  GRADGAUGE_PORTABLE void operator()(std::size_t index) const {
    const std::size_t width = pieces.lookup.width;
    const std::size_t piece = index / width;
    const std::size_t first = piece * SortedPieces::length;
    const std::size_t end = first + SortedPieces::length;
    if (end >= pieces.entries()) return;
    const std::int32_t id = pieces.id(end);
    if (id < 0 || !pieces.has(end - 1, id) || (first > 0 && pieces.has(first - 1, id))) return;

    // Bisect for the run's last piece, so that the loads of the sum do not wait for each other.
    std::size_t last = piece + 1;
    for (std::size_t beyond = pieces.entries() / SortedPieces::length + 1; beyond - last > 1;) {
      const std::size_t middle = (last + beyond) / 2;
      (pieces.has(middle * SortedPieces::length, id) ? last : beyond) = middle;
    }
    float sum = pieces.tails[index];
    for (std::size_t later = piece + 1; later <= last;) {
      sum += pieces.heads[later * width + index % width];
      const bool folded = later % SortedPieces::bundle == 0 && later + SortedPieces::bundle - 1 <= last;
      later += folded ? SortedPieces::bundle : 1;
    }
    pieces.finish(id, index % width, sum);
  }
};

}  // namespace gradgauge::cuda
