// The columns of click data, on which the data and the Wide & Deep model agree.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/names.hpp"

namespace gradgauge {

// In name order, which is the order within a row of Batch::inputs.
inline constexpr std::array<std::string_view, 13> click_numbers{"ad_id_count",
                                                                "ad_id_ctr",
                                                                "advertiser_id_ctr",
                                                                "campaign_id_ctr",
                                                                "document_id_document_id_promo_sim_categories",
                                                                "document_id_document_id_promo_sim_entities",
                                                                "document_id_document_id_promo_sim_topics",
                                                                "document_id_promo_count",
                                                                "document_id_promo_ctr",
                                                                "publish_time_days_since_published",
                                                                "publish_time_promo_days_since_published",
                                                                "publisher_id_promo_ctr",
                                                                "source_id_promo_ctr"};

struct IdFeature {
  std::string name;
  int rows = 1;   // of its tables; ids run from 0 to rows − 1
  int width = 1;  // of its embedding
  int slots = 1;  // ids in a sample. With more than one it is a list, which −1 pads
};

enum class ClickPreset : std::uint8_t { full, small };

template <>
struct EnumNames<ClickPreset> {
  static constexpr std::string_view what = "preset";
  static constexpr std::array<std::string_view, 2> names{"full", "small"};
};

// In name order, which is the order of the blocks of Batch::ids. `multi_hot` adds the three lists.
std::vector<IdFeature> id_features(ClickPreset preset, bool multi_hot);

int slot_count(std::span<const IdFeature> features);

}  // namespace gradgauge
