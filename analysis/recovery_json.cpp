#include "analysis/json_values.hpp"
#include "analysis/recovery.hpp"

namespace gradgauge {

Json recovery_json(const Recovery& recovery) {
  Json outages = Json::array();
  for (const Outage& outage : recovery.outages) {
    outages.push_back({{"cause", outage.cause},
                       {"detail", outage.detail},
                       {"at_s", outage.at_seconds},
                       {"ranks_before", outage.ranks_before},
                       {"ranks_after", outage.ranks_after},
                       {"lost_steps", outage.lost_steps},
                       {"detection_s", or_null(outage.detection_seconds)},
                       {"restart_s", or_null(outage.restart_seconds)}});
  }
  return {{"began", recovery.began},
          {"wall_s", recovery.wall_seconds},
          {"lost_steps", recovery.lost_steps},
          {"commit_share", recovery.commit_share},
          {"goodput", recovery.goodput()},
          {"kept_samples_per_s", recovery.kept_samples_per_second()},
          {"outages", outages}};
}

}  // namespace gradgauge
